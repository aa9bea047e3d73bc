test('engine', executable('test-engine', 'control.c', dependencies: engine_test))
