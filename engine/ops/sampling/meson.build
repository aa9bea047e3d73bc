engine_sources += files('grid.c', 'resample.c', 'resize.c', 'roi.c', 'suppression.c', 'unfold.c')
