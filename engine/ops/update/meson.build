engine_sources += files('preview.c', 'updates.c', 'variables.c', 'weight_update.c')
