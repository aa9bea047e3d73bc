test(
  'inspect',
  executable(
    'test-inspect',
    'debugger.c',
    'jobs.c',
    'numbers.c',
    'recordings.c',
    'shapes.c',
    'snapshots.c',
    c_args: '-DFIRST_FORMAT="@0@"'.format(meson.current_source_dir() / 'format-1.weft'),
    dependencies: [engine_test, test_shell],
  ),
  suite: 'threads',
  timeout: 300,
)

benchmark('recording', executable('bench-recording', 'bench_recording.c', dependencies: [weft_dep, base_dep]))

fuzz_stream = static_library('fuzz-stream', 'fuzz_stream.c', dependencies: dot_dep, build_by_default: false)
if get_option('fuzz')
  executable('fuzz-stream', link_whole: fuzz_stream, dependencies: dot_dep, link_args: '-fsanitize=fuzzer')
endif

test(
  'plan-model',
  executable(
    'test-plan-model',
    'plan_command.c',
    '../cli/files.c',
    dependencies: [engine_test, cli_frame, test_shell],
  ),
  depends: weft_exe,
)
