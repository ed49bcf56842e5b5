unity_sources = files(
  'call.c',
  'errors.c',
  'routes.c',
  'unity.c',
)
