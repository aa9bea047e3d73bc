engine_sources += files(
  'limit.c',
  'locations.c',
  'phases.c',
  'recompute.c',
  'slices.c',
  'spill.c',
  'uses.c',
)
