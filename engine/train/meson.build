engine_sources += files(
  'checkpoint.c',
  'data_flow.c',
  'fingerprint.c',
  'parts.c',
  'sample_axes.c',
  'score.c',
  'step.c',
  'survey.c',
  'trainer.c',
  'undo.c',
)
