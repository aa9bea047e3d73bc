stream_schema = custom_target(
  input: 'stream.proto',
  output: ['stream.pb-c.c', 'stream.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)
engine_generated_headers += stream_schema[1]

engine_sources += stream_schema[0]
engine_sources += files(
  'bodies.c',
  'capture.c',
  'capture_plan.c',
  'compare.c',
  'courier.c',
  'debugger.c',
  'describe.c',
  'events.c',
  'finite.c',
  'formulas.c',
  'join.c',
  'losses.c',
  'operands.c',
  'provenance.c',
  'queries.c',
  'reader.c',
  'recorder.c',
  'runs.c',
  'shapes.c',
  'sinks.c',
  'snapshot.c',
  'socket.c',
  'stages.c',
  'stream.c',
  'summary.c',
  'tensors.c',
  'twin.c',
)
