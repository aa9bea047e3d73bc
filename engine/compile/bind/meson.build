engine_sources += files('binder.c', 'hand_on.c', 'one_graph.c', 'resolve.c')
