check = dependency('check')
tests_include = [include_directories('.'), scheduler_public]

subdir('support')
subdir('base')
subdir('scheduler')
