engine_sources += files('flow.c', 'linear.c')
