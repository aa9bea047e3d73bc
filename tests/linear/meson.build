test(
  'linear',
  executable(
    'test-linear',
    'attention.c',
    'einsum.c',
    'embedding.c',
    'gradients.c',
    'helpers.c',
    'multipliers.c',
    'products.c',
    'quantized.c',
    'recurrent.c',
    'rows.c',
    dependencies: engine_test,
  ),
  timeout: 120,
)

benchmark(
  'products',
  executable('bench-products', 'bench_products.c', c_args: '-ffp-contract=fast', dependencies: engine_internal),
)
