python = import('python').find_installation(pure: false, required: get_option('python'))
python_headers = python.found() ? python.dependency(required: get_option('python')) : python
if not python_headers.found()
  subdir_done()
endif

# For the stable ABI of Python 3.10. It shows no name of weft's, which another libweft in the process might take.
python_core = shared_module(
  '_core',
  'core/data.c',
  'core/generator.c',
  'core/interrupt.c',
  'core/job.c',
  'core/model.c',
  'core/module.c',
  'core/options.c',
  'core/picture.c',
  'core/program.c',
  'core/trainer.c',
  'core/values.c',
  name_prefix: '',
  name_suffix: 'abi3.so',
  c_args: ['-DPy_LIMITED_API=0x030A0000', '-DWEFT_VERSION="@0@"'.format(meson.project_version())],
  link_args: '-Wl,--exclude-libs,ALL',
  dependencies: [python_headers.as_system().partial_dependency(compile_args: true, includes: true), job_dep, dot_dep, base_dep],
  gnu_symbol_visibility: 'hidden',
)

if get_option('wheel')
  subdir('wheel')
endif
