engine_sources += files('constants.c', 'weights.c')
