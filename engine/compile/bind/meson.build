engine_sources += files('binder.c', 'growth.c', 'growth_lines.c', 'growth_rules.c', 'hand_on.c', 'one_graph.c', 'resolve.c', 'states.c')
