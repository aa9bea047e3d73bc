engine_sources += files(
  'attention.c',
  'einsum.c',
  'embedding.c',
  'matmul.c',
  'normalization.c',
  'packing.c',
  'product.c',
  'recurrence.c',
  'recurrent.c',
  'softmax.c',
  'unroll.c',
  'view.c',
)
