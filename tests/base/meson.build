test('base', executable('test-base', 'containers.c', 'errors.c', 'utf8.c', dependencies: [test_main, base_dep]))
