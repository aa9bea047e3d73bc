engine_sources += files(
  'attention.c',
  'einsum.c',
  'fuse_attention.c',
  'fuse_products.c',
  'kernels/float64.c',
  'matmul.c',
  'module.c',
  'normalization.c',
  'packing.c',
  'product.c',
  'recurrence.c',
  'recurrent.c',
  'softmax.c',
  'unroll.c',
  'view.c',
)
simd_sources += files('kernels/cells.c', 'kernels/gemm.c', 'kernels/paired.c', 'kernels/rows.c')
