# std::vector, declared so that a failed allocation is a MemoryError. In Cython's own declaration,
# that of `assign` aborts the process. So does that of `a = b` in any: use `copy_into`.

cdef extern from "<vector>" namespace "std" nogil:
    cdef cppclass vector[T, ALLOCATOR=*]:
        cppclass iterator:
            T& operator*()
            iterator operator++()
            iterator operator+(size_t)
            bint operator!=(iterator)

        void assign[Source](Source, Source) except +
        void assign(size_t, const T&) except +
        void resize(size_t) except +
        void resize(size_t, const T&) except +
        void reserve(size_t) except +
        void shrink_to_fit() except +
        void push_back(const T&) except +
        T& emplace_back() except +

        T& operator[](size_t)
        T& back()
        T* data()
        const T* const_data "data"()
        iterator begin()
        iterator end()
        iterator erase(iterator)
        size_t size()
        bint empty()
        void clear()
        void swap(vector&)

cdef extern from * nogil:
    """
    template <class V> void copy_into(V& target, const V& source) { target = source; }
    """
    void copy_into[Vector](Vector& target, const Vector& source) except +
