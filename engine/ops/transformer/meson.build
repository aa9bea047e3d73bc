engine_sources += files(
  'attention.c',
  'grouped_query.c',
  'heads.c',
  'multi_head.c',
  'rotary.c',
  'stateful.c',
)
