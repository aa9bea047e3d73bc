engine_sources += files(
  'activation_of_node.c',
  'attention.c',
  'attention_pattern.c',
  'chains.c',
  'convolutions.c',
  'epilogues.c',
  'products.c',
  'rounded.c',
  'updates.c',
)
