replicas_test = declare_dependency(
  link_with: static_library(
    'test-cluster',
    'cluster.c',
    '../cli/files.c',
    dependencies: [engine_test, cli_frame, test_shell],
  ),
  dependencies: [engine_test, cli_frame, test_shell],
)

test(
  'replicas',
  executable(
    'test-replicas',
    'buckets.c',
    'collectives.c',
    'command.c',
    'recording.c',
    'settings.c',
    'sharding.c',
    'side_by_side.c',
    'stages.c',
    'training.c',
    'variables.c',
    dependencies: replicas_test,
  ),
  depends: weft_exe,
  suite: 'threads',
  timeout: 300,
)

if mpi.found()
  test(
    'mpi',
    executable('test-mpi', 'mpi_jobs.c', 'mpi_recording.c', dependencies: replicas_test),
    depends: [weft_exe, mpi_module],
    env: {'LSAN_OPTIONS': 'detect_leaks=0'}, # Open MPI leaks, from plug-ins that it has unloaded by then
    timeout: 300,
  )
endif
