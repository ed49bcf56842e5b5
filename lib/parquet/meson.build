parquet_sources = files(
  'batch.c',
  'bounds.c',
  'chunk_out.c',
  'codec.c',
  'deltas.c',
  'dictionary.c',
  'encode.c',
  'file.c',
  'footer.c',
  'footer_out.c',
  'footer_stats.c',
  'levels.c',
  'logical.c',
  'page_out.c',
  'pages.c',
  'reader.c',
  'rle.c',
  'schema.c',
  'thrift.c',
  'thrift_out.c',
  'values.c',
  'writer.c',
)

parquet_deps = [base, brotli, lz4, snappy, zlib, zstd]
parquet = declare_dependency(
  link_with: static_library('parquet',
    parquet_sources,
    dependencies: parquet_deps,
    override_options: hot_loops),
  dependencies: parquet_deps)
