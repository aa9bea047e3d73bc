project(
  'weft',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-Wno-missing-field-initializers', # table rows name only what they set
  '-Wno-unused-parameter', # table entries share one signature
  '-Wshadow',
  '-Wvla',
  '-Wmissing-prototypes',
  language: 'c',
)
threads = dependency('threads')
libm = cc.find_library('m')

subdir('base')
subdir('scheduler')
subdir('engine')

if not get_option('programs')
  if get_option('tests')
    subdir('tests')
  endif
  subdir_done()
endif

# As a subproject, weft is only its library.
if not meson.is_subproject()
  subdir('job')
  subdir('dot')
  subdir('cli')
  subdir('python')
endif
if not meson.is_subproject() and not get_option('wheel')
  subdir('gui')
  install_subdir('data/models', install_dir: get_option('datadir') / 'weft')
  if get_option('tests')
    subdir('tests')
  endif
endif
