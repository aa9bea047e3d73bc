engine_sources += files('integers.c', 'requantize.c', 'tables.c')
