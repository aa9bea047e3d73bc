test(
  'math',
  executable(
    'test-math',
    'elementwise.c',
    'functions.c',
    'large.c',
    'ml.c',
    'ml_features.c',
    'ml_predictors.c',
    'numbers.c',
    'quantized.c',
    'random.c',
    'reductions.c',
    'rewrites.c',
    'signal.c',
    'types.c',
    dependencies: engine_test,
  ),
  timeout: 120,
)
benchmark(
  'elementwise',
  executable('bench-elementwise', 'bench_elementwise.c', dependencies: engine_test, build_by_default: false),
)
