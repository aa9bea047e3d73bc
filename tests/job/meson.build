# The example links the shared libraries, as a user's program would.
train_folder = executable('train_folder', '../../examples/train_folder.c', dependencies: job_shared)

job_tests = files('best.c', 'endings.c', 'library.c')
if vips.found()
  job_tests += files('example.c')
endif

test(
  'job',
  executable(
    'test-job',
    job_tests,
    c_args: '-DEXAMPLE="@0@"'.format(train_folder.full_path()),
    dependencies: replicas_test,
  ),
  depends: [weft_exe, train_folder],
  suite: 'threads',
  timeout: 300,
)
