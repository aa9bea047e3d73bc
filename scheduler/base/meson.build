scheduler_sources += files('arena.c', 'error.c', 'map.c', 'pages.c')
