onnx_schema = custom_target(
  input: 'onnx.proto',
  output: ['onnx.pb-c.c', 'onnx.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)
engine_generated_headers += onnx_schema[1]
engine_sources += onnx_schema[0]
engine_sources += files(
  'attributes.c',
  'builder.c',
  'builder_nodes.c',
  'decode.c',
  'document.c',
  'encode.c',
  'external.c',
  'file.c',
  'findings.c',
  'functions.c',
  'graphs.c',
  'import.c',
  'model.c',
  'nodes.c',
  'popart.c',
  'ports.c',
  'pytorch.c',
  'save.c',
  'scopes.c',
  'values.c',
  'wire.c',
  'write.c',
)
