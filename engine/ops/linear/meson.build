engine_sources += files('module.c')
simd_sources += files('kernels/gemm.c')
