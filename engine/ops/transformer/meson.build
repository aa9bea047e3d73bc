engine_sources += files(
  'attention.c',
  'cached_attention.c',
  'grouped_query.c',
  'heads.c',
  'multi_head.c',
  'rotary.c',
  'stateful.c',
)
