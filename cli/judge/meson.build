cli_sources += files('checks.c', 'compare.c', 'eval.c', 'figures.c', 'quantize.c')
