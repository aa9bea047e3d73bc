if not has_gui or not graphviz.found()
  subdir_done()
endif

gui_test = declare_dependency(
  link_with: static_library(
    'gui-fixture',
    'desktop.c',
    'fixture.c',
    '../cli/files.c',
    dependencies: [gui_core, engine_test, test_shell, cli_frame],
  ),
  dependencies: [gui_core, engine_test, test_shell, cli_frame],
)
gui_programs = [weft_exe, weft_graphviz, weft_gui]

test(
  'gui',
  executable('test-gui', 'document.c', 'drawing.c', 'history.c', 'jobs.c', 'values.c', 'waits.c', 'words.c', dependencies: gui_test),
  depends: gui_programs,
  env: {'LSAN_OPTIONS': 'suppressions=' + meson.current_source_dir() / 'leaks.ignore'},
  timeout: 300,
)
test(
  'window',
  executable('test-window', 'window.c', c_args: mpi.found() ? '-DHAS_MPI' : [], dependencies: gui_test),
  depends: mpi.found() ? gui_programs + [mpi_module] : gui_programs,
  env: {'LSAN_OPTIONS': 'detect_leaks=0'}, # GTK frees nothing at exit
  timeout: 600,
)
foreach name : ['frames', 'attached']
  benchmark(
    'gui-' + name,
    executable('bench-' + name, 'bench_@0@.c'.format(name), dependencies: gui_test),
    depends: gui_programs,
    env: {'CK_FORK': 'no'},
    timeout: 900,
  )
endforeach

# A document starts the weft beside its program.
run_command('ln', '-sfn', '../../cli/weft', meson.current_build_dir() / 'weft', check: true)
