store_deps = [base, curl, expat]
store = declare_dependency(
  link_with: static_library('store',
    '../sigv4.c', '../xml.c',
    dependencies: store_deps),
  dependencies: store_deps)
