http = declare_dependency(
  link_with: static_library('http',
    'body.c', 'exchange.c', 'linger.c', 'reply.c', 'request.c', 'server.c',
    dependencies: [base, microhttpd]),
  dependencies: [base, microhttpd])
