# The gateway's library has the signature check, which both fronts use.
dynamodb_deps = [gateway, http, store, proto]
dynamodb = declare_dependency(
  link_with: static_library('dynamodb',
    'call.c', 'claim.c', 'dynamodb.c', 'entries.c', 'fault.c', 'request.c',
    dependencies: dynamodb_deps),
  dependencies: dynamodb_deps)
