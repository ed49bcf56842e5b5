config = declare_dependency(
  link_with: static_library('config', 'changes.c', 'config.c', 'files.c', 'ini_file.c',
    'keys.c', 'sections.c', 'summary.c', 'values.c', 'window.c', dependencies: [names, curl, inih]),
  dependencies: [names, curl, inih])
