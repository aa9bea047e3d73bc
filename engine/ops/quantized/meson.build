engine_sources += files('conv.c', 'gguf.c', 'levels.c', 'linear.c', 'pack.c', 'product.c')
