http = declare_dependency(
  link_with: static_library('http',
    'body.c', 'exchange.c', 'linger.c', 'reply.c', 'request.c', 'server.c', 'tls.c',
    dependencies: [base, gnutls, microhttpd]),
  dependencies: [base, gnutls, microhttpd])
