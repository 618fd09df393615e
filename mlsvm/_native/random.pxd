# Knuth's linear congruential generator, which gives the same numbers on every platform.

from libc.stdint cimport uint64_t

cdef extern from * nogil:
    """
    #include <cstdint>
    #include <utility>
    static inline Py_ssize_t random_below(uint64_t* state, Py_ssize_t bound) {
        *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
        return (*state >> 32) * uint64_t(bound) >> 32;  // the high bits are the random ones
    }
    template <class T> void shuffle_items(T* items, Py_ssize_t count, uint64_t* state) {
        for (Py_ssize_t i = 1; i < count; i++)
            std::swap(items[i], items[random_below(state, i + 1)]);
    }
    """
    Py_ssize_t random_below(uint64_t* state, Py_ssize_t bound)
    void shuffle "shuffle_items"[T](T* items, Py_ssize_t count, uint64_t* state)
