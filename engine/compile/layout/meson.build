engine_sources += files('channels_last.c', 'embeddings.c', 'factors.c')
