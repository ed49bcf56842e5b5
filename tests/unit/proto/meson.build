foreach topic : ['scan', 'replay', 'commit', 'metadata', 'checkpoint', 'rows', 'curve', 'row_digest']
  unit_tests += {'proto_' + topic: [files('test_' + topic + '.c', 'fixture.c'), [proto]]}
endforeach
