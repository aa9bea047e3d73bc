engine_sources += files('host_streams.c', 'io_tiles.c', 'remote.c', 'transfers.c')
