gateway_deps = [http, store, proto, zlib]
gateway = declare_dependency(
  link_with: static_library('gateway',
    '../headers.c', '../signature.c',
    'bucket.c', 'call.c', 'caller.c', 'checksum.c', 'chunked.c', 'commit_key.c', 'commit_upload.c', 'curl_loop.c',
    'delete.c', 'gateway.c', 'operation.c', 'parent_folder.c', 'payload.c', 'relay.c',
    's3_error.c', 'store_reply.c', 'target.c', 'transfer.c',
    dependencies: gateway_deps),
  dependencies: gateway_deps)
