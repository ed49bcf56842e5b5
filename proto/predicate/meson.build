predicate = declare_dependency(
  link_with: static_library('predicate',
    'columns.c', 'lexer.c', 'number.c', 'parser.c', 'predicate.c', 'tree.c', 'value.c',
    dependencies: proto),
  dependencies: proto)
