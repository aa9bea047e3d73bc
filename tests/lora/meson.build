test(
  'lora',
  executable(
    'test-lora',
    'adapters.c',
    'frozen.c',
    'peft.c',
    'texts.c',
    'tuning.c',
    '../cli/files.c',
    c_args: '-DTEXT_FILES="@0@"'.format(meson.project_source_root() / 'tests/text/files'),
    dependencies: tiny_decoder,
  ),
  depends: weft_exe,
  timeout: 120,
)
