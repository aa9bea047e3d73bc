engine_sources += files('pipeline.c', 'rules.c', 'tidy.c')
