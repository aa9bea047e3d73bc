executable('bench-decode', 'bench_decode.c', dependencies: weft_dep, build_by_default: false)
