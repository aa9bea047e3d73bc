# A wheel holds what has this tag. The command, and what it loads or starts, lie as it looks for them in a build tree.
tag = 'python-runtime'
package = python.get_install_dir() / 'weft'

binaries = [[python_core, '_core.abi3.so', package], [weft_exe, 'weft', package]]
if graphviz.found()
  binaries += [[weft_graphviz, 'weft-graphviz', package]]
endif
if mpi.found()
  binaries += [[mpi_module, 'weft-mpi.so', package / 'replicas']]
endif
foreach binary : binaries
  custom_target(
    'wheel-' + binary[1],
    input: binary[0],
    output: binary[1],
    command: [find_program('strip'), '-o', '@OUTPUT@', '@INPUT@'],
    install: true,
    install_dir: binary[2],
    install_tag: tag,
  )
endforeach

install_subdir(
  '../weft',
  install_dir: python.get_install_dir(),
  exclude_directories: ['__pycache__', 'stand_in/onnxruntime/__pycache__', 'stand_in/onnxruntime/capi/__pycache__'],
  install_tag: tag,
)
