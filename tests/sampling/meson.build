test('sampling', executable('test-sampling', 'sampling.c', dependencies: engine_test))
