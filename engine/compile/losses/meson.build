engine_sources += files('cross_entropy.c', 'operands.c', 'prediction.c', 'scores.c', 'table.c', 'terms.c')
