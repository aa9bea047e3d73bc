mpi_module_dir = get_option('prefix') / get_option('libdir') / 'weft'

cli_shared_sources += files('agreement.c', 'launcher.c', 'ranks.c')
frame_dependencies += [
  dependency('dl'),
  declare_dependency(compile_args: '-DINSTALLED_MPI_MODULE="@0@"'.format(mpi_module_dir / 'weft-mpi.so')),
]

mpi = dependency('ompi-c', required: get_option('mpi'), include_type: 'system')
mpi_module = []
if mpi.found()
  mpi_module = shared_module(
    'weft-mpi',
    'mpi_module.c',
    name_prefix: '',
    include_directories: engine_public,
    dependencies: mpi,
    install: true,
    install_dir: mpi_module_dir,
  )
endif
