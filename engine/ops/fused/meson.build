engine_sources += files(
  'attention.c',
  'beam_search.c',
  'graphcore.c',
  'grouped_query.c',
  'heads.c',
  'module.c',
  'multi_head.c',
  'normalization.c',
  'products.c',
  'quantized.c',
  'rotary.c',
  'stateful.c',
)
