deltactl_sources = files(
  'client.c', 'cmd_catalog.c', 'cmd_changes.c', 'cmd_commit.c', 'cmd_connect.c', 'cmd_cutover.c',
  'cmd_daemon.c', 'cmd_discover.c', 'cmd_doctor.c', 'cmd_read.c', 'columns.c', 'command.c',
  'errors.c', 'input.c', 'main.c', 'old_locks.c', 'output.c', 'recipe.c', 'recipe_format.c')
deltactl_deps = [base, curl, proto, store]
