test('engine', executable('test-engine', 'control.c', 'cuts.c', 'forks.c', 'rewrites.c', 'tiles.c', dependencies: engine_test))
test('requests', executable('test-requests', 'requests.c', dependencies: engine_test), suite: 'threads')
test(
  'allocations',
  executable(
    'test-allocations',
    'allocations.c',
    dependencies: engine_test,
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=mmap64',
  ),
)

benchmark('shapes', executable('bench-shapes', 'bench_shapes.c', dependencies: [weft_dep, base_dep]))

generated_pages = executable('generated-pages', 'generated_pages.c', dependencies: engine_internal)
foreach page : ['operators', 'passes']
  test(page + '-page', generated_pages, args: [page, meson.project_source_root() / 'docs' / page + '.md'])
endforeach

if get_option('fuzz')
  executable('fuzz-operators', 'fuzz_operators.c', dependencies: [weft_dep, base_dep], link_args: '-fsanitize=fuzzer')
endif
