parquet_deps = [base, brotli, lz4, snappy, zlib, zstd]
parquet = declare_dependency(
  link_with: static_library('parquet',
    'file.c', 'footer.c', 'logical.c', 'schema.c', 'thrift.c',
    'codec.c', 'deltas.c', 'levels.c', 'pages.c', 'reader.c', 'rle.c', 'values.c',
    dependencies: parquet_deps),
  dependencies: parquet_deps)
