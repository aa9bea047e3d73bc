engine_sources += files(
  'assign_stages.c',
  'fill_buckets.c',
  'io_tiles.c',
  'keep_stage.c',
  'prepare.c',
  'remote.c',
  'settings.c',
  'sharding.c',
  'tied_weights.c',
  'timetable.c',
)
