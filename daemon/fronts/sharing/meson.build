sharing_sources = files(
  'lists.c',
  'range.c',
  'reply.c',
  'sharing.c',
  'survey.c',
  'tables.c',
)
