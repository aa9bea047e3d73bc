test(
  'train',
  executable(
    'test-train',
    'built_in_losses.c',
    'checkpoints.c',
    'exports.c',
    'fixtures.c',
    'gradient_rows.c',
    'gradients.c',
    'limits.c',
    'loss_scale.c',
    'losses.c',
    'optimizers.c',
    'patterns.c',
    'samples.c',
    'saved.c',
    'special_gradients.c',
    'trainer.c',
    'updates.c',
    'weights.c',
    c_args: '-DTESTS_FOLDER="@0@"'.format(meson.current_source_dir()),
    dependencies: engine_test,
  ),
  timeout: 300,
)

if get_option('fuzz')
  executable(
    'fuzz-checkpoint',
    'fuzz_checkpoint.c',
    include_directories: tests_include,
    dependencies: engine_internal,
    link_args: '-fsanitize=fuzzer',
  )
endif

benchmark('training', executable('bench-training', 'bench_training.c', 'fixtures.c', dependencies: engine_test))
