engine_sources += files(
  'execute.c',
  'frames.c',
  'inputs.c',
  'layouts.c',
  'memory_report.c',
  'plan.c',
  'plan_cache.c',
  'program.c',
  'request.c',
  'store.c',
  'tile_times.c',
  'trial.c',
)
