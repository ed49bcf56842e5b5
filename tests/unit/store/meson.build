store_fixture = files('environment.c', 'fixture.c')
unit_tests += {
  'store_contract': [files('test_contract.c') + store_fixture, [store]],
  'store_file': [files('test_file.c') + store_fixture, [store]],
  'store_formats': [files('test_formats.c'), [store]],
}

executable('store_tool', 'environment.c', 'tool.c', dependencies: store)
