engine_sources += files('module.c')
