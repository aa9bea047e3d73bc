test(
  'shape',
  executable(
    'test-shape',
    'graphcore.c',
    'indexing.c',
    'large.c',
    'movement.c',
    'regex.c',
    'sequences.c',
    'simplify.c',
    'strings.c',
    dependencies: engine_test,
  ),
)
