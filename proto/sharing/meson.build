sharing = declare_dependency(
  link_with: static_library('sharing', 'capabilities.c', 'hints.c', 'lines.c',
    dependencies: predicate),
  dependencies: predicate)
