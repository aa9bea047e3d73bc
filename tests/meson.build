check = dependency('check')
tests_include = include_directories('.')

subdir('support')
subdir('base')
subdir('scheduler')
