"""The kernel matrix for the machines of all pairs at once, cut into a piece for each class.

A machine needs its rows only against its own two classes. Each class's piece computes what all its
machines need in one large product, and a row against its own class once for all of them.
"""

import numpy as np

cimport cython

from mlsvm._kernels.block cimport Selection, part, value_size
from mlsvm._kernels.gram cimport Gram


@cython.final
cdef class PairMatrix(KernelMatrix):
    """Rows of a Gram, grouped by class. A product updates only each output's two classes."""

    def __init__(self, Gram gram, cache_bytes, labels):
        super().__init__(gram, 0)
        self.labels, sizes = labels, np.bincount(labels)
        self.owners = [KernelMatrix(gram, int(cache_bytes / gram.n_targets * n)) for n in sizes]
        for piece in self.owners:
            self.pieces.push_back(<void*>piece)
        self.class_terms.resize(len(sizes))

    cdef int select(self, Selection sources, Selection targets, int thread) except -1 nogil:
        cdef Py_ssize_t label, start, stop = 0
        self.sources.assign(sources.indices, sources.indices + sources.count)
        self.targets.assign(targets.indices, targets.indices + targets.count)
        self.class_start.assign(1, 0)
        for label in range(<Py_ssize_t>self.pieces.size()):
            start = stop
            while stop < targets.count and self.labels[targets.indices[stop]] == label:
                stop += 1
            self.class_start.push_back(stop)
            (<KernelMatrix>self.pieces[label]).select(
                sources, part(targets, start, stop - start), thread
            )
        return 0

    cdef const char* cached_row(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        cdef Py_ssize_t label = self.labels[self.targets[target]]
        cdef const char* row = (<KernelMatrix>self.pieces[label]).cache.peek(source)
        if row == NULL:
            return NULL
        return row - self.class_start[label] * value_size(self.gram.single)

    cdef Py_ssize_t end_of_piece(self, Py_ssize_t target) noexcept nogil:
        return self.class_start[self.labels[self.targets[target]] + 1]

    cdef int add_product(self, vector[Term]& terms, Outputs outputs, int thread) except -1 nogil:
        cdef Term term
        for term in terms:
            self.class_terms[self.classes_of_output[2 * term.output]].push_back(term)
            self.class_terms[self.classes_of_output[2 * term.output + 1]].push_back(term)
        self.outputs = outputs
        return self.gram.team.for_each(add_class, <void*>self, self.pieces.size(), thread)

    cdef int _add_class(self, Py_ssize_t label, int thread) except -1 nogil:
        cdef Outputs outputs = self.outputs
        outputs.data += self.class_start[label]
        (<KernelMatrix>self.pieces[label]).add_product(self.class_terms[label], outputs, thread)
        self.class_terms[label].clear()
        return 0


cdef int add_class(void* matrix, Py_ssize_t label, int thread) except -1 nogil:
    return (<PairMatrix>matrix)._add_class(label, thread)
