job_sources += files(
  'classes.c',
  'header.c',
  'layout.c',
  'numbers.c',
  'prepare.c',
  'reader.c',
  'rows.c',
  'spool.c',
  'texts.c',
)
job_dependencies += cc.find_library('csv', has_headers: ['csv.h']) # it has no pkg-config file
