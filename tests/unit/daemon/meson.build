world = declare_dependency(
  sources: files('requests.c', 'world.c', 'world_journal.c', 'world_store.c'),
  link_args: '-Wl,--wrap=run_in_parallel',
  dependencies: core)

unit_tests += {
  'dossier': [files('test_dossier.c') + dossier_sources, core],
  'sequencer': [files('test_sequencer.c'), world],
  'series': [files('test_series.c') + series_sources, core],
  'simulation': [files('test_simulation.c'), world],
  'state': [files('test_state.c'), core],
}
