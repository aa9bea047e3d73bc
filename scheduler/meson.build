scheduler_public = include_directories('include')
scheduler_include = [scheduler_public, include_directories('.')]
scheduler_sources = []

subdir('base')

scheduler_lib = static_library(
  'scheduler',
  scheduler_sources,
  include_directories: scheduler_include,
  dependencies: [threads, libm],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
scheduler_internal = declare_dependency(
  link_with: scheduler_lib,
  include_directories: scheduler_include,
  dependencies: [threads, libm],
)
