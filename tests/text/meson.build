test(
  'text',
  executable(
    'test-text',
    'command.c',
    'tokenizer.c',
    c_args: '-DTEXT_FILES="@0@"'.format(meson.current_source_dir() / 'files'),
    dependencies: [test_main, test_shell, job_internal],
  ),
  depends: weft_exe,
)

if get_option('fuzz')
  executable('fuzz-tokenizer', 'fuzz_tokenizer.c', dependencies: job_internal, link_args: '-fsanitize=fuzzer')
endif
