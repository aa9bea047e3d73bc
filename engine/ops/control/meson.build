engine_sources += files('branch.c', 'control.c', 'loop.c', 'module.c', 'stack.c')
