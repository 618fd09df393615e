"""Ask the processor which vector instructions it runs."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define CPU_HAS(feature) (__builtin_cpu_supports(feature) != 0)
    #else
    #define CPU_HAS(feature) 0
    #endif
    #define HAS_AVX2 (CPU_HAS("avx2") && CPU_HAS("fma"))
    #define HAS_AVX512 (CPU_HAS("avx512f") && CPU_HAS("avx512vl") \
                        && CPU_HAS("avx512dq") && CPU_HAS("avx512bw"))
    """
    bint HAS_AVX2
    bint HAS_AVX512


def supported_instruction_sets():
    """Return the names of the instruction sets that this processor runs, fastest first."""
    runs = {"avx512": HAS_AVX512, "avx2": HAS_AVX2, "baseline": True}
    return [name for name in runs if runs[name]]
