unity_sources = files(
  'call.c',
  'credentials.c',
  'columns.c',
  'emptying.c',
  'errors.c',
  'namespaces.c',
  'routes.c',
  'table_info.c',
  'tables.c',
  'unity.c',
)
