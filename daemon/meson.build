names = declare_dependency(
  link_with: static_library('names', 'catalog/name.c', dependencies: base),
  dependencies: base)

subdir('config')
subdir('http')
subdir('fronts/gateway')
subdir('ctl')
