test_main = declare_dependency(
  link_with: static_library('test-main', 'test.c', include_directories: tests_include, dependencies: check),
  include_directories: tests_include,
  dependencies: check,
)

# For tests of the engine: the harness, models as text, and every internal header.
engine_test = declare_dependency(
  link_with: static_library('test-models', 'model_run.c', 'text_model.c', dependencies: [test_main, engine_internal]),
  dependencies: [test_main, engine_internal],
)
