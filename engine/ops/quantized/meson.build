engine_sources += files(
  'byte_levels.c',
  'byte_maps.c',
  'byte_windows.c',
  'conv.c',
  'dense_layer.c',
  'gguf.c',
  'integer_layer.c',
  'levels.c',
  'linear.c',
  'pack.c',
  'packed_bytes.c',
  'product.c',
)
