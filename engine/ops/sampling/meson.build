engine_sources += files('grid.c', 'module.c', 'resample.c', 'resize.c', 'roi.c', 'suppression.c', 'unfold.c')
simd_sources += files('kernels/blend.c')
