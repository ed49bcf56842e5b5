store_deps = [base, curl, expat]
store = declare_dependency(
  link_with: static_library('store',
    '../sigv4.c', '../xml.c',
    'store.c', 'object.c', 'probe.c', 'file.c', 'file_list.c',
    's3.c', 's3_call.c', 's3_list.c', 's3_object.c', 's3_reply.c', 's3_request.c', 's3_upload.c',
    'credential_chain.c', 'keyring.c', 'profile.c', 'transport.c',
    dependencies: store_deps),
  dependencies: store_deps)
