cli_include = include_directories('.')
cli_dependencies = []
cli_sources = files('main.c', 'bench.c', 'info.c', 'run.c', 'test.c')

# What several folders use, or tests and fuzzers link.
cli_shared_sources = []

frame_dependencies = [weft_dep, dependency('jansson'), dependency('libzip'), dependency('popt'), dependency('zlib')]
frame_sources = files(
  'data/array.c',
  'data/bytes.c',
  'data/compare.c',
  'data/idx.c',
  'data/inputs.c',
  'data/npy.c',
  'data/outputs.c',
  'frame/command.c',
  'frame/common.c',
  'frame/feed.c',
  'frame/flags.c',
  'frame/junit.c',
  'frame/report.c',
  'frame/session.c',
)

subdir('memory')
subdir('plan')
subdir('replicas')
subdir('train')

cli_frame = declare_dependency(
  link_with: static_library(
    'cli-frame',
    frame_sources + cli_shared_sources,
    c_args: '-DWEFT_VERSION="@0@"'.format(meson.project_version()),
    include_directories: cli_include,
    dependencies: frame_dependencies,
  ),
  include_directories: cli_include,
  dependencies: frame_dependencies,
)

subdir('inspect')

weft_exe = executable('weft', cli_sources, dependencies: [cli_frame, cli_dependencies], install: true)

# So that build/weft is the program.
run_command('ln', '-sfn', 'cli/weft', meson.project_build_root() / 'weft', check: true)
