test(
  'memory',
  executable('test-memory', 'accumulator.c', 'limit.c', 'means.c', 'tradeoff.c', 'training.c', dependencies: engine_test),
  suite: 'threads',
  timeout: 120,
)
