engine_sources += files(
  'choices.c',
  'greedy.c',
  'limit.c',
  'locations.c',
  'phases.c',
  'recompute.c',
  'round.c',
  'slices.c',
  'spill.c',
  'tradeoff.c',
  'trial.c',
  'uses.c',
)
