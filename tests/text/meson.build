test(
  'text',
  executable(
    'test-text',
    'command.c',
    'losses.c',
    'tokenizer.c',
    '../cli/files.c',
    c_args: '-DTEXT_FILES="@0@"'.format(meson.current_source_dir() / 'files'),
    dependencies: [engine_test, cli_frame, test_shell],
  ),
  depends: weft_exe,
)

if get_option('fuzz')
  executable('fuzz-tokenizer', 'fuzz_tokenizer.c', dependencies: job_internal, link_args: '-fsanitize=fuzzer')
endif
