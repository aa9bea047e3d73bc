test(
  'integer',
  executable('test-integer', 'networks.c', 'sums.c', 'variants.c', '../linear/helpers.c', dependencies: engine_test),
  timeout: 120,
)
