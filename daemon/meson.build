names = declare_dependency(
  link_with: static_library('names', 'catalog/name.c', dependencies: base),
  dependencies: base)

subdir('config')
subdir('http')
subdir('fronts/gateway')
subdir('fronts/dynamodb')
subdir('fronts/links')
subdir('fronts/iceberg')
subdir('fronts/rest')
subdir('fronts/sharing')
subdir('fronts/unity')
subdir('maintenance')
subdir('metrics')
subdir('state')
subdir('web')

# All that decides and records commits, apart from the loop and the fronts.
core_deps = [store, proto, sqlite]
core = declare_dependency(
  link_with: static_library('core',
    'errors.c',
    'catalog/cache.c', 'catalog/history.c', 'catalog/loader.c', 'catalog/table_log.c',
    'catalog/time_travel.c',
    'commit/journal.c', 'commit/ledger.c', 'commit/retries.c', 'commit/round.c', 'commit/sequencer.c',
    'commit/submission.c', 'commit/turns.c', 'commit/condemned.c', 'commit/learning.c', state_sources,
    'mirror/record.c', 'storage/owner.c',
    dependencies: core_deps),
  dependencies: core_deps)

subdir('ctl')

embedded_openapi = custom_target(
  input: '../openapi.yaml', output: 'openapi.c',
  command: [find_program('python3'), files('embed.py'), 'embedded_openapi', '@INPUT@', '@OUTPUT@'])
embedded_spark_job = custom_target(
  input: '../clients/spark/optimize.py', output: 'spark_job.c',
  command: [find_program('python3'), files('embed.py'), 'embedded_spark_job', '@INPUT@', '@OUTPUT@'])
embedded_web = custom_target(
  input: web_files, output: 'web.c',
  command: [find_program('python3'), files('embed.py'), '--table', 'embedded_web', '@INPUT@', '@OUTPUT@'])

deltad_sources = [embedded_web, embedded_openapi, embedded_spark_job] + rest_sources + maintenance_sources + files(
  'access.c', 'daemon.c', 'main.c', 'vending.c',
  'audit/audit.c', 'audit/trace.c',
  'catalog/catalog.c', 'catalog/discovery.c', 'catalog/enrol.c', 'catalog/reader.c',
  'catalog/change.c', 'catalog/index.c', 'catalog/namespaces.c', 'catalog/staging.c',
  'catalog/watch.c',
  'commit/bypass.c', 'commit/deletion.c', 'commit/intake.c', 'commit/live_host.c',
  'commit/named_file.c', 'commit/staged.c',
  'fronts/call.c', 'fronts/keys.c', 'fronts/pieces.c', 'fronts/api/api.c', 'fronts/api/call.c',
  'service/notifier.c', 'service/reloader.c', 'service/sockets.c',
  'mirror/file.c', 'mirror/mirror.c', 'mirror/policies.c', 'mirror/recovery.c', 'mirror/writing.c',
  'storage/storage.c')
deltad_sources += metrics_sources + unity_sources + sharing_sources
deltad_sources += links_sources
deltad_sources += iceberg_front_sources
deltad_deps = [dynamodb, gateway, core, iceberg_model, predicate, sharing, config, http, names,
  systemd]
