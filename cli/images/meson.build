cli_shared_sources += files('flags.c')
cli_sources += files('top.c')
