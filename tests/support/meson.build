test_main = declare_dependency(
  link_with: static_library('test-main', 'test.c', include_directories: tests_include, dependencies: check),
  include_directories: tests_include,
  dependencies: check,
)
