engine_sources += files('batch.c', 'checkpoint.c', 'data_flow.c', 'trainer.c')
