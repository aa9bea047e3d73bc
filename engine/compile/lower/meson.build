engine_sources += files('bands.c', 'connect.c', 'in_place.c', 'tasks.c')
