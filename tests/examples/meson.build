# Each example that needs no file, and a line that it must print.
foreach name, wanted : {'fit_line': 'y = 3.00x -1.00', 'all_reduce': '3 3 70 70', 'tasks': '148933 primes'}
  example = executable(name, '../../examples' / name + '.c', dependencies: weft_dep)
  test(name, find_program('sh'), args: ['-c', 'printed=$("$0") && echo "$printed" | grep -F "$1"', example, wanted])
endforeach
