cli_shared_sources += files('flags.c')
