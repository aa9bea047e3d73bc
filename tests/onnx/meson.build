# For tests that work with files or drive programs.
test_shell = declare_dependency(
  link_with: static_library(
    'test-shell',
    '../cli/shell.c',
    c_args: [
      '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
      '-DBUILD_ROOT="@0@"'.format(meson.project_build_root()),
    ],
    dependencies: [test_main, dependency('jansson')],
  ),
  dependencies: dependency('jansson'),
)

test(
  'onnx',
  executable(
    'test-onnx',
    'bodies.c',
    'builder.c',
    'damage.c',
    'edit.c',
    'external.c',
    'files.c',
    'functions.c',
    'graphs.c',
    'memory.c',
    'popart.c',
    'saving.c',
    'tensors.c',
    'wire_text.c',
    dependencies: [engine_test, test_shell],
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc',
  ),
  timeout: 120,
)

benchmark('load', executable('bench-load', 'bench_load.c', dependencies: engine_internal))

if get_option('fuzz')
  executable('fuzz-model', 'fuzz_model.c', dependencies: weft_dep, link_args: '-fsanitize=fuzzer')
endif
