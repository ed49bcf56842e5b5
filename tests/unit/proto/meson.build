foreach topic : ['scan', 'replay', 'commit', 'metadata', 'checkpoint', 'rows', 'curve', 'row_digest',
                 'limits']
  unit_tests += {'proto_' + topic: [files('test_' + topic + '.c', 'fixture.c'), [proto]]}
endforeach
foreach topic : ['iceberg_mapping', 'iceberg_files']
  unit_tests += {'proto_' + topic: [
    files('test_' + topic + '.c', 'fixture.c', 'iceberg_fixture.c'), [iceberg_model]]}
endforeach
unit_tests += {'proto_sharing': [files('test_sharing.c', 'fixture.c'), [sharing]]}
