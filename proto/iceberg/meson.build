iceberg_model = declare_dependency(
  link_with: static_library('iceberg_model',
    'admit.c', 'data_file.c', 'known.c', 'mapping.c',
    dependencies: predicate),
  dependencies: predicate)
