cli_shared_sources += files('adapter_flags.c', 'loss_flags.c', 'loss_setting_flags.c', 'optimizer_flags.c')
cli_sources += files('monitor.c', 'progress.c', 'train.c', 'weights.c')
