engine_sources += files(
  'layouts.c',
  'limit.c',
  'locations.c',
  'module.c',
  'options.c',
  'phases.c',
  'recompute.c',
  'report.c',
  'slices.c',
  'spill.c',
  'transfers.c',
  'uses.c',
)
