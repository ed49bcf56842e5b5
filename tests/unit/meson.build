# Each folder's meson.build adds `name: [sources, dependencies]` entries to unit_tests.
check = dependency('check')
unit_tests = {}

foreach folder : ['lib', 'store', 'parquet', 'proto', 'predicate', 'config', 'gateway', 'daemon']
  subdir(folder)
endforeach

foreach name, parts : unit_tests
  program = executable('test_' + name, 'main.c', parts[0], dependencies: [base, check, parts[1]])
  test(name, program, timeout: 1200)
endforeach
