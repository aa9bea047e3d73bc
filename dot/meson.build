dot_public = include_directories('include')
dot_include = [dot_public, engine_public, base_include, include_directories('.')]
dot_args = [
  '-DWEFT_VERSION="@0@"'.format(meson.project_version()),
  '-DBUILD_ROOT="@0@"'.format(meson.project_build_root()),
]

dot_lib = static_library(
  'dot',
  'amounts.c',
  'checkpoints.c',
  'child.c',
  'diff.c',
  'differences.c',
  'edges.c',
  'entries.c',
  'families.c',
  'folding.c',
  'groups.c',
  'labels.c',
  'operands.c',
  'paint.c',
  'palette.c',
  'picture.c',
  'ports.c',
  'repeats.c',
  'scopes.c',
  'strips.c',
  'text.c',
  'tooltips.c',
  'transfer.c',
  'untangle.c',
  'view.c',
  'wrap.c',
  c_args: dot_args,
  include_directories: dot_include,
  dependencies: [weft_dep, base_dep],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dot_dep = declare_dependency(link_with: dot_lib, include_directories: dot_public, dependencies: weft_dep)

# The one program that links Graphviz. Without it, views and pictures work but cannot be laid out.
graphviz = dependency('libgvc', required: get_option('graphviz'), include_type: 'system')
weft_graphviz = []
if graphviz.found()
  weft_graphviz = executable(
    'weft-graphviz',
    'graphviz/build.c',
    'graphviz/geometry.c',
    'graphviz/main.c',
    'graphviz/place.c',
    objects: dot_lib.extract_objects('transfer.c'),
    include_directories: dot_include,
    dependencies: [graphviz, base_dep, libm],
    install: true,
  )
endif
