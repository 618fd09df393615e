from mlsvm._solvers.linear.many_class cimport ManyClass


cdef class WorstError(ManyClass):
    pass


cdef class NormOfErrors(ManyClass):
    pass
