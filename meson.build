project(
  'weft',
  'c',
  version: '0.1.0',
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

subdir('scheduler')
subdir('engine')
subdir('dot')
subdir('cli')
subdir('gui')
subdir('tests')
