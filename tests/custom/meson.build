# The example is built as a user would build it: with the public headers, and linked with nothing of weft's.
swish_library = shared_module('swish', '../../examples/operators/swish.c', name_prefix: '', include_directories: engine_public, dependencies: libm)
empty_library = shared_module('empty', 'empty_library.c', name_prefix: '')

test(
  'custom',
  executable(
    'test-custom',
    'commands.c',
    'operators.c',
    'seeds.c',
    '../cli/files.c',
    c_args: ['-DSWISH="@0@"'.format(swish_library.full_path()), '-DEMPTY="@0@"'.format(empty_library.full_path())],
    dependencies: [engine_test, cli_frame, test_shell],
  ),
  depends: [weft_exe, swish_library, empty_library],
)
