# The one list of instruction sets, from which the compiler's flags, the tables in C and the run-time checks follow.
# Later entries are preferred. `needs` names features as ir/cpu.c does, and the compiler may use them anywhere.
# `dots` are further ways to multiply bytes, with the features that each needs besides; every set has `plain`.
instruction_sets = {
  'baseline': {
    'vector_bytes': 16,
    'dots': host_machine.cpu_family() == 'aarch64' ? {'dotprod': ['asimddp']} : {},
  },
  'avx2': {
    'family': 'x86_64',
    'vector_bytes': 32,
    'needs': ['avx2', 'fma', 'f16c'],
    'dots': {'vnni': ['avxvnni']},
  },
  'avx512': {
    'family': 'x86_64',
    'vector_bytes': 64,
    'needs': ['avx2', 'fma', 'f16c', 'avx512f', 'avx512bw', 'avx512dq', 'avx512vl'],
    'dots': {'vnni': ['avx512vnni'], 'amx': ['avx512vnni', 'amx-int8']},
  },
  # So that any machine can test the code for 64-byte vectors, and that for AMX on a model of its instructions.
  'wide': {'is_for_tests': true, 'vector_bytes': 64, 'dots': {'amx': []}},
}

# C11 alone would fuse no multiply-adds. No vector crosses a file, so their calling convention does not matter.
simd_args = ['-ffp-contract=fast', '-fno-math-errno', '-Wno-psabi']
if host_machine.cpu_family() == 'aarch64' # GCC would load a tile's operands so early that its sums spill
  simd_args += cc.get_supported_arguments('-fno-schedule-insns')
endif
if get_option('b_sanitize') != 'none' or get_option('b_coverage')
  simd_args += '-DROLLED_LOOPS'
endif
if get_option('b_sanitize') == 'address,undefined' # these double the time to compile, and ASan sees every access
  simd_args += '-fno-sanitize=null,alignment,pointer-overflow,object-size'
endif

kernel_libs = []
wide_kernels = []
lists = {'ALL': '', 'BUILT': '', 'DOTS': ''}
foreach name, set : instruction_sets
  is_built = set.get('family', host_machine.cpu_family()) == host_machine.cpu_family()
  is_for_tests = set.get('is_for_tests', false)
  needs = set.get('needs', [])
  ids = name.to_upper() + ', ' + name
  lists += {'ALL': lists['ALL'] + ' X(@0@, "@1@")'.format(ids, ' '.join(needs))}
  if not is_built
    continue
  elif not is_for_tests
    lists += {'BUILT': lists['BUILT'] + ' X(@0@, __VA_ARGS__)'.format(ids)}
  endif

  args = simd_args + ['-DVEC_BYTES=@0@'.format(set['vector_bytes']), '-DISA_SUFFIX=' + name]
  args += is_for_tests ? ['-DROLLED_LOOPS', '-O1', '-g0'] : []
  foreach feature : needs
    args += '-m' + feature
  endforeach

  foreach dot, more : {'plain': []} + set['dots']
    weak = is_for_tests ? '__attribute__((weak))' : ''
    lists += {'DOTS': lists['DOTS'] + ' X(@0@, @1@, "@2@", @3@, __VA_ARGS__)'.format(ids, dot, ' '.join(more), weak)}
    sources = byte_dot_sources
    if dot == 'plain'
      sources += simd_sources + (is_for_tests ? files('../wide.c') : [])
    endif
    library = static_library(
      'kernels-@0@-@1@'.format(name, dot),
      sources,
      c_args: args + ['-DDOT_SUFFIX=' + dot, '-DDOT_' + dot.to_upper()],
      include_directories: engine_include,
      gnu_symbol_visibility: 'hidden',
      pic: true,
      build_by_default: not is_for_tests,
    )
    if is_for_tests
      wide_kernels += library
    else
      kernel_libs += library
    endif
  endforeach
endforeach

configure_file(input: 'lists.h.in', output: 'lists.h', configuration: lists)
