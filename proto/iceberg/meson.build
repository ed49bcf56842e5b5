iceberg_model = declare_dependency(
  link_with: static_library('iceberg_model',
    'admit.c', 'data_file.c', 'known.c', 'mapping.c',
    'avro_schemas.c', 'index.c', 'manifest.c', 'metadata.c', 'partition_tuple.c',
    dependencies: [avro, predicate, xxhash]),
  dependencies: [avro, predicate])
