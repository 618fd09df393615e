# A vector of doubles that starts on a cache line, so that no vector load straddles two. A long one
# asks for huge pages, as NumPy does, which makes scattered reads much quicker.

from libcpp.vector cimport vector

cdef extern from * nogil:
    """
    #include <new>
    #ifdef __linux__
    #include <sys/mman.h>
    #endif
    template <class T> struct Aligned {
        using value_type = T;
        Aligned() = default;
        template <class U> Aligned(const Aligned<U>&) {}
        bool operator==(const Aligned&) const { return true; }
        bool operator!=(const Aligned&) const { return false; }
        static bool is_huge(size_t n) { return n * sizeof(T) >= 4 << 20; }
        static auto alignment(size_t n) { return std::align_val_t(is_huge(n) ? 2 << 20 : 64); }
        void deallocate(T* memory, size_t n) { operator delete(memory, alignment(n)); }
        T* allocate(size_t n) {
            void* memory = operator new(n * sizeof(T), alignment(n));
    #ifdef MADV_HUGEPAGE
            if (is_huge(n)) madvise(memory, n * sizeof(T), MADV_HUGEPAGE);
    #endif
            return static_cast<T*>(memory);
        }
    };
    """
    cppclass Aligned[T]:
        pass

ctypedef vector[double, Aligned[double]] Buffer

cdef enum:
    LINE = 8  # doubles in a cache line


cdef inline Py_ssize_t whole_lines(Py_ssize_t count) noexcept nogil:
    """Round a number of doubles up."""
    return (count + LINE - 1) // LINE * LINE
