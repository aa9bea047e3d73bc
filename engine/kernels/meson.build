engine_sources += files('isa.c')
simd_sources += files('activation.c')
