engine_sources += files(
  'bucket.c',
  'collective.c',
  'exchange.c',
  'in_process.c',
  'moves.c',
  'reduction.c',
)
