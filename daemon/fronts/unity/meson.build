unity_sources = files(
  'call.c',
  'credentials.c',
  'errors.c',
  'routes.c',
  'unity.c',
)
