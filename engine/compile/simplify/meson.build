engine_sources += files(
  'activations.c',
  'arithmetic.c',
  'last.c',
  'movement.c',
  'normalizations.c',
  'patterns/forward.c',
  'patterns/losses.c',
  'patterns/patterns.c',
  'tidy.c',
  'wide.c',
)
