task_graphs = declare_dependency(
  link_with: static_library('task-graphs', 'graphs.c', dependencies: scheduler_internal),
  dependencies: scheduler_internal,
)
needs = [test_main, task_graphs]

test('scheduler', executable('test-scheduler', 'arena.c', 'cpus.c', 'order.c', 'refusals.c', dependencies: needs), timeout: 120)
test('pool', executable('test-pool', 'bands.c', 'pool.c', dependencies: needs), suite: 'threads')
test(
  'scheduler-memory',
  executable(
    'test-scheduler-memory',
    'memory.c',
    dependencies: needs,
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=pages_alloc',
  ),
)
test(
  'plan-command',
  executable('test-plan-command', 'plan_command.c', dependencies: test_main),
  env: {'WEFT': weft_exe.full_path()},
  depends: weft_exe,
  workdir: meson.project_source_root(),
)

benchmark('schedule', executable('bench-schedule', 'bench_schedule.c', dependencies: task_graphs))
benchmark('pool', executable('bench-pool', 'bench_pool.c', dependencies: task_graphs))

if get_option('fuzz')
  executable('fuzz-graph', 'fuzz_graph.c', dependencies: cli_frame, link_args: '-fsanitize=fuzzer')
endif
