# libweft-job. It sees base/ and libweft's public headers, and nothing else of the engine.
job_public = [include_directories('include'), engine_public]
job_include = [job_public, base_include]
job_args = []
job_packages = ['jansson', 'libutf8proc', 'libzip', 'zlib']
job_sources = files(
  'auc.c',
  'checkpoints.c',
  'data/array.c',
  'data/arrays.c',
  'data/bytes.c',
  'data/compare.c',
  'data/idx.c',
  'data/inputs.c',
  'data/kinds.c',
  'data/labels.c',
  'data/metadata.c',
  'data/npy.c',
  'data/outputs.c',
  'data/samples.c',
  'difference.c',
  'figures.c',
  'predict/batches.c',
  'predict/rows.c',
  'predict/scores.c',
  'held_out.c',
  'loop.c',
  'presets.c',
  'quantize/jury.c',
  'quantize/quantize.c',
  'saving.c',
  'scoring.c',
  'setup.c',
  'subject.c',
  'words.c',
)
job_dependencies = [threads, libm]

# Each kind of data in a folder of its own adds to the four lists above.
subdir('images')
subdir('text')
subdir('tables')
subdir('language')

foreach name : job_packages
  job_dependencies += dependency(name)
endforeach

job_lib = static_library(
  'job',
  job_sources,
  c_args: job_args,
  include_directories: job_include,
  dependencies: job_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

# For programs: the public headers alone.
job_dep = declare_dependency(link_with: job_lib, include_directories: job_public, dependencies: weft_dep)

# For the command line and tests: every header.
job_internal = declare_dependency(include_directories: job_include, dependencies: [job_dep, job_dependencies])

# ---- What is installed. It has its own copy of base/, which libweft does not export. ----

libweft_job = shared_library(
  'weft-job',
  link_whole: job_lib,
  link_with: [base_lib, libweft],
  dependencies: job_dependencies,
  soversion: 1,
  install: true,
)
install_subdir('include/weft', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  name: 'weft-job',
  description: 'Data sets, training jobs and evaluation for ONNX models',
  libraries: ['-L${libdir}', '-lweft-job'],
  requires: 'weft',
)
job_shared = declare_dependency(link_with: [libweft_job, libweft], include_directories: job_public)
