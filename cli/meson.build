cli_include = [include_directories('.'), job_include]
cli_dependencies = []
cli_sources = files('main.c', 'bench.c', 'edit.c', 'generate.c', 'info.c', 'predict.c', 'run.c', 'tables/flags.c', 'test.c', 'tokenize.c')

# What several folders use, or tests and fuzzers link.
cli_shared_sources = []

module_folder = get_option('prefix') / get_option('libdir') / 'weft'

frame_dependencies = [job_internal, threads]
foreach name : ['dl', 'jansson', 'libzip', 'popt', 'zlib']
  frame_dependencies += dependency(name)
endforeach
frame_sources = files(
  'frame/command.c',
  'frame/common.c',
  'frame/feed.c',
  'frame/flags.c',
  'frame/junit.c',
  'frame/manual.c',
  'frame/module.c',
  'frame/overwrites.c',
  'frame/report.c',
  'frame/session.c',
  'frame/spelling.c',
)

subdir('images')
subdir('judge')
subdir('memory')
subdir('plan')
subdir('replicas')
subdir('train')

cli_frame = declare_dependency(
  link_with: static_library(
    'cli-frame',
    frame_sources + cli_shared_sources,
    c_args: [
      '-DWEFT_VERSION="@0@"'.format(meson.project_version()),
      '-DMODULE_FOLDER="@0@"'.format(module_folder),
    ],
    include_directories: cli_include,
    dependencies: frame_dependencies,
  ),
  include_directories: cli_include,
  dependencies: frame_dependencies,
)

subdir('inspect')

weft_exe = executable('weft', cli_sources, dependencies: [cli_frame, cli_dependencies], install: true)

# The program describes itself, so there is no second list of flags.
foreach made : [
  ['--man', 'weft.1', get_option('mandir') / 'man1'],
  ['--bash-completion', 'weft.bash', get_option('datadir') / 'bash-completion/completions'],
]
  if meson.can_run_host_binaries()
    custom_target(output: made[1], command: [weft_exe, made[0]], capture: true, install: true, install_dir: made[2])
  endif
endforeach

# So that build/weft is the program.
run_command('ln', '-sfn', 'cli/weft', meson.project_build_root() / 'weft', check: true)
