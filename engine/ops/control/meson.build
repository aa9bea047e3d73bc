engine_sources += files('branch.c', 'control.c', 'loop.c', 'stack.c', 'unroll.c')
