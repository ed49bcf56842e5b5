executable('parquet_tool', 'copy.c', 'rows.c', 'tool.c', dependencies: parquet)
unit_tests += {'parquet_unsnappy': [files('test_unsnappy.c'), [parquet]]}
