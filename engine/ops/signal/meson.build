engine_sources += files('fft.c', 'fourier.c', 'windows.c')
