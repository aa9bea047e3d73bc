test_integer = executable(
  'test-integer',
  'networks.c',
  'sums.c',
  'variants.c',
  '../linear/helpers.c',
  dependencies: engine_test,
)
test('integer', test_integer, timeout: 120)

# The kernels read whole words and vectors, and no sanitizer of GCC's sees bytes that were never written.
valgrind = find_program('valgrind', required: false)
if valgrind.found() and get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  test(
    'integer-memcheck',
    valgrind,
    args: ['--quiet', '--error-exitcode=1', test_integer],
    env: ['CK_FORK=no', 'CK_RUN_CASE=bytes_stay_bytes'],
    timeout: 300,
  )
endif
