base_deps = [threads, crypto, jansson, libm, uv]
base = declare_dependency(
  link_with: static_library('base',
    'alloc.c', 'buf.c', 'clock.c', 'digest.c', 'error.c', 'json.c', 'lane.c', 'location.c',
    'log.c', 'map.c', 'mark_set.c', 'parallel.c', 'random.c', 'text.c', 'uri.c', 'z85.c',
    include_directories: root_include, dependencies: base_deps),
  include_directories: root_include, dependencies: base_deps)

subdir('store')
subdir('parquet')

avro = declare_dependency(
  link_with: static_library('avro', 'avro.c', dependencies: [base, zlib]),
  dependencies: [base, zlib])
