engine_sources += files('isa.c')
