gtk = dependency('gtk4', version: '>= 4.8', required: get_option('gui'), include_type: 'system')
adwaita = dependency('libadwaita-1', version: '>= 1.2', required: get_option('gui'), include_type: 'system')
has_gui = gtk.found() and adwaita.found()
if not has_gui
  subdir_done()
endif

# Exactly the API of the oldest versions: nothing newer compiles, and nothing deprecated since then warns.
gui_args = ['-DG_LOG_DOMAIN="weft-gui"', '-DWEFT_VERSION="@0@"'.format(meson.project_version())]
foreach library, version : {'GLIB': '2_74', 'GDK': '4_8', 'ADW': '1_2'}
  foreach bound : ['MIN_REQUIRED', 'MAX_ALLOWED']
    gui_args += '-D@0@_VERSION_@1@=@0@_VERSION_@2@'.format(library, bound, version)
  endforeach
endforeach

# model/ and draw/ need no display, and so neither do their tests.
gui_base = declare_dependency(
  compile_args: gui_args,
  include_directories: '.',
  dependencies: [
    dot_dep,
    libm,
    dependency('gio-2.0', include_type: 'system'),
    dependency('jansson'),
    dependency('pangocairo', include_type: 'system'),
  ],
)
gui_core = declare_dependency(
  link_with: static_library(
    'gui-core',
    'draw/batch.c',
    'draw/camera.c',
    'draw/canvas.c',
    'draw/chart.c',
    'draw/graph.c',
    'draw/loss.c',
    'draw/memory.c',
    'draw/states.c',
    'draw/timeline.c',
    'draw/values.c',
    'model/document.c',
    'model/errand.c',
    'model/facts.c',
    'model/feed.c',
    'model/history.c',
    'model/job.c',
    'model/kinship.c',
    'model/phrase.c',
    'model/questions.c',
    'model/recipe.c',
    'model/rivals.c',
    'model/rows.c',
    'model/run.c',
    'model/scene.c',
    'model/selection.c',
    'model/sheet.c',
    'model/slice.c',
    'model/stages.c',
    'model/summary.c',
    'model/trial.c',
    'model/waits.c',
    dependencies: gui_base,
  ),
  dependencies: gui_base,
)

desktop = meson.project_source_root() / 'data' / 'desktop'
weft_gui = executable(
  'weft-gui',
  'launch.c',
  'main.c',
  'recent.c',
  'screenshot.c',
  'weft-chart.c',
  'weft-dimensions.c',
  'weft-graph-pane.c',
  'weft-graph-view.c',
  'weft-inspector.c',
  'weft-node-list.c',
  'weft-operator-table.c',
  'weft-plan-bar.c',
  'weft-run-dialog.c',
  'weft-run-pane.c',
  'weft-tensor-view.c',
  'weft-values-pane.c',
  'weft-welcome.c',
  'weft-window.c',
  'weft-workspace.c',
  'widgets.c',
  import('gnome').compile_resources('resources', 'resources.xml', source_dir: ['.', desktop]),
  dependencies: [gui_core, gtk, adwaita],
  install: true,
)

foreach file, folder : {
  'org.weft.Weft.desktop': 'applications',
  'org.weft.Weft.metainfo.xml': 'metainfo',
  'org.weft.Weft.mime.xml': 'mime/packages',
  'org.weft.Weft.svg': 'icons/hicolor/scalable/apps',
}
  install_data(desktop / file, install_dir: get_option('datadir') / folder)
endforeach
install_man(desktop / 'weft-gui.1')

# So that build/weft-gui is the program, and finds weft and the examples where it does once installed.
run_command('mkdir', '-p', meson.project_build_root() / 'share', check: true)
foreach link, target : {
  'weft-gui': 'gui/weft-gui',
  'gui/weft': '../cli/weft',
  'share/weft': meson.project_source_root() / 'data',
}
  run_command('ln', '-sfn', target, meson.project_build_root() / link, check: true)
endforeach
