task_graphs = declare_dependency(
  link_with: static_library('task-graphs', 'graphs.c', dependencies: scheduler_internal),
  dependencies: scheduler_internal,
)

test('pool', executable('test-pool', 'pool.c', dependencies: [test_main, task_graphs]), suite: 'threads')
