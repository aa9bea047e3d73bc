engine_public = [include_directories('include'), scheduler_public]
engine_include = [engine_public, scheduler_include, include_directories('.')]
engine_dependencies = [threads, libm, dependency('dl'), dependency('libprotobuf-c')]
engine_sources = []
engine_generated_headers = []
simd_sources = [] # compiled once for each instruction set
byte_dot_sources = [] # and these once for each of its ways to multiply bytes

subdir('ir')
subdir('kernels')
subdir('ops')
subdir('runtime')
subdir('quantize')
computing_sources = engine_sources

engine_sources = []
subdir('onnx')
subdir('compile')
subdir('train')
subdir('inspect')

subdir('kernels/sets')

# These work on graphs, and not on tensors. Compiled for size, they are a fifth smaller and hardly slower.
graph_lib = static_library(
  'graphs',
  engine_sources + engine_generated_headers,
  include_directories: engine_include,
  dependencies: engine_dependencies,
  override_options: get_option('optimization') in ['2', '3'] ? ['optimization=s'] : [],
  gnu_symbol_visibility: 'hidden',
  pic: true,
  build_by_default: false,
)

engine_lib = static_library(
  'engine',
  computing_sources + engine_generated_headers,
  objects: graph_lib.extract_all_objects(recursive: false),
  include_directories: engine_include,
  dependencies: engine_dependencies,
  link_with: [kernel_libs, scheduler_lib, base_lib],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

# For programs: the public headers alone.
weft_dep = declare_dependency(
  link_with: engine_lib,
  include_directories: engine_public,
  dependencies: engine_dependencies,
)

# For tests: every header, and the wide kernels.
engine_internal = declare_dependency(
  sources: engine_generated_headers,
  link_with: engine_lib,
  link_whole: wide_kernels,
  include_directories: engine_include,
  dependencies: engine_dependencies,
)

# ---- What is installed ----

# That saves 120 KB. Some other linkers then write a library that glibc refuses.
packs_relocations = cc.get_linker_id() == 'ld.bfd' and cc.has_header_symbol('elf.h', 'DT_RELR')

all_code = [engine_lib, kernel_libs, scheduler_lib, base_lib]
libweft = shared_library(
  'weft',
  link_whole: all_code,
  dependencies: engine_dependencies,
  link_args: packs_relocations ? cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs') : [],
  soversion: 1,
  install: true,
)

# Linked into one object first, so that the static library can hide its internal names as the shared one does.
whole_object = custom_target(
  output: 'whole.o',
  input: all_code,
  command: [cc.cmd_array(), '-r', '-nostdlib', '-Wl,--whole-archive', '@INPUT@', '-o', '@OUTPUT@'],
)
public_object = custom_target(
  output: 'weft.o',
  input: whole_object,
  command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
)
static_library('weft', public_object, install: true)

install_subdir('include/weft', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  name: 'weft',
  description: 'Runs and trains ONNX models on CPUs',
  libraries: ['-L${libdir}', '-lweft'],
  libraries_private: ['-lprotobuf-c', '-lm', '-pthread'],
)
meson.override_dependency('weft', declare_dependency(link_with: libweft, include_directories: engine_public))
