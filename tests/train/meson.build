test(
  'train',
  executable(
    'test-train',
    'fixtures.c',
    'gradient_rows.c',
    'gradients.c',
    'optimizers.c',
    'patterns.c',
    'updates.c',
    c_args: '-DTESTS_FOLDER="@0@"'.format(meson.current_source_dir()),
    dependencies: engine_test,
  ),
  timeout: 300,
)
