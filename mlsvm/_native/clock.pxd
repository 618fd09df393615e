cdef extern from * nogil:
    """
    #include <chrono>
    static inline double seconds_now() {
        auto now = std::chrono::steady_clock::now().time_since_epoch();
        return std::chrono::duration<double>(now).count();
    }
    """
    double seconds_now()
