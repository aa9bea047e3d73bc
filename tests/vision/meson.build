test('vision', executable('test-vision', 'networks.c', 'operators.c', 'windows.c', dependencies: engine_test), timeout: 120)

benchmark('layers', executable('bench-layers', 'bench_layers.c', dependencies: engine_test), timeout: 120)
