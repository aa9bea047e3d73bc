engine_sources += files('cross_entropy.c', 'ctc.c', 'losses.c', 'nll.c')
