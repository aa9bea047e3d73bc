engine_sources += files(
  'activations.c',
  'arithmetic.c',
  'movement.c',
  'normalizations.c',
  'patterns/forward.c',
  'patterns/losses.c',
  'patterns/patterns.c',
  'tidy.c',
  'wide.c',
)
