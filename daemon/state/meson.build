state_sources = files(
  'claims.c',
  'db.c',
  'jobs.c',
  'schema.c',
  'state.c',
  'upkeep.c',
)
