scheduler_public = [include_directories('include'), base_public]
scheduler_include = [scheduler_public, base_include, include_directories('.')]
scheduler_sources = files(
  'order/beam.c',
  'order/cut.c',
  'order/cycle.c',
  'order/exact.c',
  'order/flow.c',
  'order/greedy.c',
  'order/prefix.c',
  'order/problem.c',
  'order/spine.c',
  'pack/backtrack.c',
  'pack/first_fit.c',
  'pack/search.c',
  'pack/skyline.c',
  'pool/bell.c',
  'pool/bench.c',
  'pool/cpus.c',
  'pool/find.c',
  'pool/job.c',
  'pool/pool.c',
  'pool/release.c',
  'pool/teams.c',
  'pool/work.c',
  'schedule/bands.c',
  'schedule/layout.c',
  'schedule/makespan.c',
  'schedule/schedule.c',
  'schedule/steps.c',
  'schedule/timing.c',
  'schedule/touches.c',
  'schedule/verify.c',
  'tasks/ids.c',
  'tasks/task_graph.c',
)

scheduler_lib = static_library(
  'scheduler',
  scheduler_sources,
  include_directories: scheduler_include,
  dependencies: [base_dep, threads, libm],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
scheduler_internal = declare_dependency(
  link_with: scheduler_lib,
  include_directories: scheduler_include,
  dependencies: [base_dep, threads, libm],
)

install_subdir('include/weft', install_dir: get_option('includedir'))
