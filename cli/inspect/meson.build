cli_sources += files('watch_flags.c')
