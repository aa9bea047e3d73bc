cli_sources += files(
  'check_passes.c',
  'dot.c',
  'history.c',
  'pictures.c',
  'profile.c',
  'trace.c',
  'watch_flags.c',
)
cli_dependencies += dot_dep
