engine_sources += files('conv.c', 'gguf.c', 'linear.c', 'pack.c', 'product.c')
