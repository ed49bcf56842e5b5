foreach topic : ['grammar', 'skipping']
  unit_tests += {'predicate_' + topic: [files('test_' + topic + '.c', 'table.c'), [predicate]]}
endforeach
