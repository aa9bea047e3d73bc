engine_sources += files(
  'fill_buckets.c',
  'io_tiles.c',
  'prepare.c',
  'remote.c',
  'settings.c',
  'sharding.c',
)
