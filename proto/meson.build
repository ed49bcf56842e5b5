proto = declare_dependency(
  link_with: static_library('proto',
    'action.c', 'checkpoint.c', 'column_slice.c', 'commit_info.c', 'conflict.c', 'create.c',
    'draft.c', 'errors.c', 'feature.c', 'feed.c', 'feed_lines.c', 'feed_rows.c', 'file_rules.c',
    'live_batch.c', 'live_set.c', 'log_name.c', 'outline.c', 'partition.c', 'path.c',
    'properties.c', 'read_set.c', 'replay.c', 'request_action.c', 'row_action.c', 'row_shape.c',
    'row_tracking.c', 'scalar_json.c', 'scan.c', 'schema.c', 'schema_change.c', 'schema_check.c',
    'snapshot.c', 'table_change.c', 'table_config.c', 'transaction.c',
    dependencies: [base, lz4, parquet]),
  dependencies: [base, lz4, parquet])

subdir('predicate')
