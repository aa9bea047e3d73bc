stream_schema = custom_target(
  input: 'stream.proto',
  output: ['stream.pb-c.c', 'stream.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)
engine_generated_headers += stream_schema[1]

# All that reading a stream needs, which is also fuzzed on its own.
stream_reader_sources = [stream_schema[0], files('events.c', 'reader.c', 'snapshot.c', 'stream.c')]

engine_sources += stream_reader_sources + files(
  'capture.c',
  'compare.c',
  'courier.c',
  'debugger.c',
  'describe.c',
  'finite.c',
  'losses.c',
  'module.c',
  'queries.c',
  'recorder.c',
  'runs.c',
  'sinks.c',
  'stages.c',
  'summary.c',
  'tensors.c',
  'twin.c',
)
