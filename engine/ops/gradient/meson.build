engine_sources += files('gradient_node.c')
