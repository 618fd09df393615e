# As many doubles as one register holds. Compilers will not vectorise a sum by themselves, since
# that reorders it, and their loops carry too much set-up for a row of a few features.

cdef extern from * nogil:
    """
    #include <cstring>
    #if defined(__AVX512F__)
    #define LANE_BYTES 64
    #elif defined(__AVX2__)
    #define LANE_BYTES 32
    #else
    #define LANE_BYTES 16
    #endif
    #if defined(__GNUC__)
    typedef double Lanes __attribute__((vector_size(LANE_BYTES)));
    typedef float FloatLanes __attribute__((vector_size(sizeof(Lanes) / 2)));
    #define as_doubles(floats) __builtin_convertvector(floats, Lanes)
    #else
    typedef double Lanes;
    typedef float FloatLanes;
    #define as_doubles(floats) floats
    #endif
    static const int N_LANES = sizeof(Lanes) / sizeof(double);
    static inline Lanes load(const double* x) { Lanes v; memcpy(&v, x, sizeof v); return v; }
    static inline Lanes load(const float* x) {
        FloatLanes v;
        memcpy(&v, x, sizeof v);
        return as_doubles(v);
    }
    static inline void store(double* x, Lanes v) { memcpy(x, &v, sizeof v); }
    static inline Lanes all_lanes(double x) { return x - Lanes{}; }
    static inline double total(Lanes v) {
        double x[N_LANES];
        store(x, v);
        for (int half = N_LANES / 2; half > 0; half /= 2)
            for (int lane = 0; lane < half; lane++) x[lane] += x[lane + half];
        return x[0];
    }
    """
    cppclass Lanes:
        Lanes operator+(Lanes)
        Lanes operator-(Lanes)
        Lanes operator*(Lanes)

    const int N_LANES
    Lanes load(const double* values)
    Lanes load(const float* values)
    void store(double* values, Lanes lanes)
    Lanes all_lanes(double value)
    double total(Lanes lanes)
