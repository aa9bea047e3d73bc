tiny_decoder = declare_dependency(
  link_with: static_library('tiny-decoder', 'tiny_decoder.c', dependencies: engine_test),
  dependencies: [engine_test, cli_frame, test_shell],
)

test('language', executable('test-language', 'architectures.c', 'folders.c', 'generating.c', 'rounded.c', 'state.c', dependencies: tiny_decoder), depends: weft_exe)
executable('bench-generate', 'bench_generate.c', dependencies: [job_dep, base_dep], build_by_default: false)
