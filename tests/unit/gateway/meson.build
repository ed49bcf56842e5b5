unit_tests += {'gateway': [files('test_gateway.c', '../../../daemon/errors.c'), [gateway]]}
