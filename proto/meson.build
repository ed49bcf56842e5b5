proto = declare_dependency(
  link_with: static_library('proto',
    run_command('sh', '-c', 'ls *.c data/*.c checkpointing/*.c 2>/dev/null; true', check: true).stdout().split(),
    dependencies: [base, lz4, parquet]),
  dependencies: [base, lz4, parquet])

subdir('predicate')
