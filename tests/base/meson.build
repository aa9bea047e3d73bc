test('base', executable('test-base', 'containers.c', 'errors.c', dependencies: [test_main, base_dep]))
