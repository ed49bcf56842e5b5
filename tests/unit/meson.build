# Each folder's meson.build adds `name: [sources, dependencies]` entries to unit_tests.
check = dependency('check')
unit_tests = {}

foreach folder : ['lib', 'store', 'parquet', 'proto', 'predicate', 'config', 'gateway', 'daemon']
  subdir(folder)
endforeach

# Stack traces of allocations take a quarter of the simulation's time. With fewer than two frames,
# LeakSanitizer would report nothing.
short_traces = environment()
short_traces.append('ASAN_OPTIONS', 'malloc_context_size=2', separator: ':')

foreach name, parts : unit_tests
  program = executable('test_' + name, 'main.c', parts[0], dependencies: [base, check, parts[1]])
  test(name, program, timeout: 1200, env: name == 'simulation' ? short_traces : [])
endforeach
