engine_sources += files('../../ir/minifloat.c', '../../ir/numbers.c', 'activation_of_node.c', 'module.c')
