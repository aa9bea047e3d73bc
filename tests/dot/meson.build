dot_tests = files('colours.c', 'cycles.c', 'folding.c', 'graphs.c', 'truth.c')
dot_test_dependencies = [engine_test, dot_dep]
if graphviz.found()
  dot_tests += files('../cli/files.c', 'baseline.c', 'commands.c', 'layout.c', 'names.c', 'numbers.c', 'plans.c', 'whole_runs.c')
  dot_test_dependencies += [cli_frame, test_shell, graphviz, dependency('expat')]
  benchmark(
    'pictures',
    executable('bench-pictures', 'bench_pictures.c', dependencies: [dot_dep, base_dep]),
    depends: weft_graphviz,
    timeout: 300,
  )
endif

test(
  'dot',
  executable('test-dot', dot_tests, dependencies: dot_test_dependencies),
  depends: [weft_exe, weft_graphviz],
  timeout: 300,
)
