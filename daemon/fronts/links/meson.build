links_sources = files(
  'link.c',
)
