state_sources = files(
  'backup.c',
  'audit.c',
  'claims.c',
  'db.c',
  'jobs.c',
  'restore.c',
  'mirror.c',
  'schema.c',
  'state.c',
  'upkeep.c',
)
