links_sources = files(
  'download.c',
  'link.c',
  'links.c',
  'range.c',
)
