engine_sources += files(
  'autodiff.c',
  'expand.c',
  'loss.c',
  'optimizer/adam.c',
  'optimizer/adaptive.c',
  'optimizer/hyper.c',
  'optimizer/optimizer.c',
  'optimizer/replicas.c',
  'optimizer/sgd.c',
  'optimizer/state.c',
  'options.c',
  'prepare.c',
)
