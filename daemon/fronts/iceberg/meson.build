iceberg_front_sources = files('errors.c', 'exports.c', 'namespaces.c', 'routes.c', 'tables.c')
