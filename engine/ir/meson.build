engine_sources += files(
  'attribute.c',
  'builder.c',
  'constants.c',
  'fold.c',
  'formulas.c',
  'graph.c',
  'minifloat.c',
  'numbers.c',
  'op.c',
  'sort.c',
  'stored.c',
  'types.c',
)
