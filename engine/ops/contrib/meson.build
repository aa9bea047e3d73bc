engine_sources += files(
  'activations.c',
  'beam_search.c',
  'blockwise.c',
  'graphcore.c',
  'narrow_product.c',
  'normalization.c',
  'products.c',
  'quantized.c',
  'rounded_product.c',
  'splines.c',
)
