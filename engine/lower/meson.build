engine_sources += files('connect.c', 'evaluate.c', 'in_place.c', 'lower.c', 'tasks.c')
