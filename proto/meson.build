proto = declare_dependency(
  link_with: static_library('proto',
    'action.c', 'commit_info.c', 'conflict.c', 'create.c', 'draft.c', 'errors.c', 'feature.c',
    'file_rules.c', 'live_set.c', 'log_name.c', 'outline.c', 'partition.c', 'path.c',
    'properties.c', 'read_set.c', 'request_action.c', 'row_tracking.c', 'scan.c', 'schema.c',
    'schema_change.c', 'schema_check.c', 'snapshot.c', 'table_change.c', 'table_config.c',
    'transaction.c',
    dependencies: base),
  dependencies: base)
