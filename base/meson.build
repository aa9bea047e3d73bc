base_public = include_directories('include')
base_include = [base_public, include_directories('..')] # so that its headers are "base/NAME.h"

base_lib = static_library(
  'base',
  'arena.c',
  'error.c',
  'map.c',
  'pages.c',
  'utf8.c',
  include_directories: base_include,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
base_dep = declare_dependency(link_with: base_lib, include_directories: base_include)

install_subdir('include/weft', install_dir: get_option('includedir'))
