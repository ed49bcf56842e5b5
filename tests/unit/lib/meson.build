unit_tests += {
  'clock': [files('test_clock.c'), []],
  'json': [files('test_json.c'), []],
  'lane': [files('test_lane.c'), []],
  'location': [files('test_location.c'), []],
  'map': [files('test_map.c'), []],
  'name': [files('test_name.c'), names],
  'text': [files('test_text.c'), []],
}
