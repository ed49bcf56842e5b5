executable('parquet_tool', 'rows.c', 'tool.c', dependencies: parquet)
