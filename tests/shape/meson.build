test(
  'shape',
  executable(
    'test-shape',
    'bad_input.c',
    'gradients.c',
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
  timeout: 120,
)
benchmark('moves', executable('bench-moves', 'bench_moves.c', dependencies: engine_test, build_by_default: false))
