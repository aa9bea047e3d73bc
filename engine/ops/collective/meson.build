engine_sources += files(
  'bucket.c',
  'collective.c',
  'crossing.c',
  'exchange.c',
  'in_process.c',
  'moves.c',
  'reduction.c',
)
