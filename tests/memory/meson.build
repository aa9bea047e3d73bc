test(
  'memory',
  executable('test-memory', 'accumulator.c', 'limit.c', 'means.c', 'training.c', dependencies: engine_test),
  suite: 'threads',
  timeout: 120,
  priority: 1,
)
test('slices', executable('test-slices', 'slices.c', 'training.c', dependencies: engine_test), timeout: 120)
test('tradeoff', executable('test-tradeoff', 'tradeoff.c', dependencies: engine_test), timeout: 120)
