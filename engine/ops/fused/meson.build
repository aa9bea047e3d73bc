engine_sources += files(
  'attention.c',
  'beam_search.c',
  'blockwise.c',
  'graphcore.c',
  'grouped_query.c',
  'heads.c',
  'module.c',
  'multi_head.c',
  'narrow_product.c',
  'normalization.c',
  'products.c',
  'quantized.c',
  'rotary.c',
  'stateful.c',
)
simd_sources += files('kernels/narrow.c')
