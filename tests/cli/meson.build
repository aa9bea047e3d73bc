make_models = executable('make-models', '../../data/make_models.c', dependencies: weft_dep)
classify_example = executable('classify', '../../examples/classify.c', dependencies: weft_dep)

cli_tests = files(
  'bench.c',
  'conformance.c',
  'data_files.c',
  'edit.c',
  'examples.c',
  'info.c',
  'judge.c',
  'manual.c',
  'memory.c',
  'rows.c',
  'run.c',
    'samples.c',
  'tables.c',
  'test.c',
  'train.c',
  'usage.c',
)
if vips.found()
  cli_tests += files('images.c')
endif
if vips.found() and graphviz.found()
  cli_tests += files('tutorial.c')
endif
cli_test_depends = [weft_exe, make_models, classify_example, weft_graphviz]

test(
  'cli',
  executable('test-cli', cli_tests, 'files.c', dependencies: [engine_test, cli_frame, test_shell]),
  depends: cli_test_depends,
  timeout: 300,
  priority: 2, # The longest starts first, so that no core idles at the end.
)

if get_option('fuzz')
  executable('fuzz-table', 'fuzz_table.c', dependencies: cli_frame, link_args: '-fsanitize=fuzzer')
  executable('fuzz-array', 'fuzz_array.c', dependencies: cli_frame, link_args: '-fsanitize=fuzzer')
endif
