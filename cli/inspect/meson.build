cli_sources += files(
  'baseline.c',
  'charts.c',
  'check_passes.c',
  'dot.c',
  'events.c',
  'history.c',
  'html.c',
  'pictures.c',
  'profile.c',
  'report.c',
  'subject.c',
  'summary.c',
  'trace.c',
  'watch_flags.c',
)
cli_dependencies += dot_dep
