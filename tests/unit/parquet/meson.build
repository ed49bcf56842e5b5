executable('parquet_tool', 'copy.c', 'rows.c', 'tool.c', dependencies: parquet)
