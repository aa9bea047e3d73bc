engine_sources += files('bfloat.c', 'channels_last.c', 'embeddings.c', 'factors.c', 'frozen.c')
