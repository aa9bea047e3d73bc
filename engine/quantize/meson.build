engine_sources += files(
  'constants.c',
  'folds.c',
  'forms.c',
  'functions.c',
  'layers.c',
  'opset.c',
  'quantizer.c',
  'ranges.c',
  'rewriter.c',
  'static.c',
  'weights.c',
)
