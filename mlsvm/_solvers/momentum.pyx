"""Nesterov's momentum between sweeps, which cuts their number to about its square root."""

cimport cython

cdef double DAMPING = 6  # Nesterov's is 3. More keeps the noise of random sweeps from growing.


@cython.final
cdef class Momentum:
    cdef void stop(self) noexcept nogil:
        self.previous.clear()
        self.n_pushes = 0

    cdef double factor(self) noexcept nogil:
        return self.n_pushes / (self.n_pushes + DAMPING)

    cdef int push(self, double* point, Py_ssize_t size, Py_ssize_t n_multipliers) except -1 nogil:
        """Move multipliers, and whatever follows them and is linear in them, on along their way.

        This may leave their bounds. It starts again from rest if the last sweep pulled against it.
        """
        cdef Py_ssize_t j
        cdef double move, agreement = 0
        if self.previous.empty():
            self.previous.assign(point, point + size)
        else:
            for j in range(n_multipliers):
                agreement += (point[j] - self.previous[j]) * (point[j] - self.pushed[j])
            self.n_pushes = 0 if agreement < 0 else self.n_pushes + 1
        cdef double factor = self.factor()
        cdef double* previous = self.previous.data()
        for j in range(size):
            move, previous[j] = point[j] - previous[j], point[j]
            point[j] += factor * move
        self.pushed.assign(point, point + n_multipliers)
        return 0
