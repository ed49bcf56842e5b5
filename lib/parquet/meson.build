parquet_deps = [base, brotli, lz4, snappy, zlib, zstd]
parquet = declare_dependency(
  link_with: static_library('parquet',
    run_command('sh', '-c', 'ls *.c 2>/dev/null; true', check: true).stdout().split(),
    dependencies: parquet_deps),
  dependencies: parquet_deps)
