cli_sources += files('loss_flags.c')
