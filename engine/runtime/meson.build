engine_sources += files(
  'binder.c',
  'execute.c',
  'frame.c',
  'inputs.c',
  'options.c',
  'plan.c',
  'plan_cache.c',
  'program.c',
  'request.c',
  'resolve.c',
  'store.c',
  'variables.c',
)
