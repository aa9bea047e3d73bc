test(
  'fused',
  executable('test-fused', 'attention.c', 'fusion.c', 'graphcore.c', 'layers.c', 'onnx.c', 'quantized.c', dependencies: engine_test),
)
