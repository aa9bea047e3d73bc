test('kernels', executable('test-kernels', 'exact.c', 'hard_inputs.c', 'own_terms.c', dependencies: engine_test), timeout: 300)
