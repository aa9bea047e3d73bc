engine_sources += files('connect.c', 'in_place.c', 'tasks.c')
