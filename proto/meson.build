proto = declare_dependency(
  link_with: static_library('proto', 'errors.c', dependencies: base),
  dependencies: base)
