world = declare_dependency(
  sources: files('requests.c', 'world.c', 'world_journal.c', 'world_store.c'),
  link_args: '-Wl,--wrap=run_in_parallel',
  dependencies: core)

# All of deltad as an archive, from which a test takes what it calls.
parts_of_deltad = declare_dependency(
  link_with: static_library('parts_of_deltad', objects: deltad.extract_all_objects(recursive: false)),
  dependencies: deltad_deps)

unit_tests += {
  'dossier': [files('test_dossier.c') + dossier_sources, core],
  'overload': [files('test_overload.c'), declare_dependency(
    link_args: '-Wl,--wrap=clock_steady_ms', dependencies: parts_of_deltad)],
  'sequencer': [files('test_sequencer.c'), world],
  'series': [files('test_series.c') + series_sources, core],
  'simulation': [files('test_simulation.c'), world],
  'spill': [files('test_spill.c'), declare_dependency(
    link_args: '-Wl,--wrap=scratch_file_create,--wrap=fstatvfs64', dependencies: parts_of_deltad)],
  'state': [files('test_state.c'), core],
}
