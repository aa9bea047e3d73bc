test(
  'quantize',
  executable('test-quantize', 'command.c', 'forms.c', '../cli/files.c', '../onnx/wire_text.c', dependencies: tiny_decoder),
  depends: weft_exe,
)
