"""Choose the landmarks of each pair of classes, so that a pair costs little among very many.

A pair takes those of its own two classes, and if they are few, the others that are closest to both.
Where a kernel is narrow, the intercept answers for a much larger class wherever the smaller is out
of reach, so no landmark is needed there.
"""

import numpy as np

from libcpp.algorithm cimport nth_element, sort
from libcpp.utility cimport pair

from mlsvm._native.vector cimport vector

# A pair takes others' landmarks while a row meets so many over all its pairs, up to a number at
# which Newton's steps are still cheap.
cdef Py_ssize_t MET_BY_A_ROW = 4096, MOST_WITH_OTHERS = 256
cdef double LEAST_CLOSENESS = 1e-3  # a kernel value, below which a class is out of reach
cdef double MUCH_LARGER = 2  # times the smaller class's weight

ctypedef pair[double, Py_ssize_t] Candidate  # a landmark, after the key that ranks it


def landmarks_of_pairs(problem):
    """Return where each pair's landmarks start in a list, and that list."""
    cdef const int[:, :] classes = problem.strategy.code.classes
    cdef const Py_ssize_t[::1] owners = problem.landmarks.owners
    cdef const double[:, ::1] closeness = problem.landmarks.closeness
    cdef const double[::1] sizes = problem.landmarks.class_weights
    cdef bint has_reach = problem.fit_intercept and problem.kernel.takes_distances
    cdef double least_own, least = LEAST_CLOSENESS if has_reach else 0
    cdef Py_ssize_t enough = min(MET_BY_A_ROW // len(sizes), MOST_WITH_OTHERS)
    cdef Py_ssize_t[::1] starts = np.zeros(len(classes) + 1, np.intp)
    cdef vector[Py_ssize_t] chosen
    cdef vector[Candidate] others
    cdef Py_ssize_t machine, j, small, large, n_wanted
    for machine in range(len(classes)):
        small, large = classes[machine, 0], classes[machine, 1]
        if sizes[small] > sizes[large]:
            small, large = large, small
        least_own = least if sizes[large] > MUCH_LARGER * sizes[small] else 0
        others.clear()
        for j in range(owners.shape[0]):
            if owners[j] == small or (owners[j] == large and closeness[small, j] >= least_own):
                chosen.push_back(j)
            elif min(closeness[small, j], closeness[large, j]) >= least:
                others.push_back(Candidate(-closeness[small, j] * closeness[large, j], j))
        n_wanted = starts[machine] + enough - <Py_ssize_t>chosen.size()
        n_wanted = min(max(n_wanted, 0), <Py_ssize_t>others.size())
        nth_element(others.begin(), others.begin() + n_wanted, others.end())
        for j in range(n_wanted):
            chosen.push_back(others[j].second)
        sort(chosen.begin() + starts[machine], chosen.end())
        starts[machine + 1] = chosen.size()
    chosen.push_back(0)  # a view cannot be empty
    return starts.base, np.array(<Py_ssize_t[:chosen.size()]>chosen.data())[:starts[len(classes)]]
