engine_sources += files('binder.c', 'resolve.c')
