# All that `meson install` puts beside the two programs.
python = find_program('python3')
prefix = get_option('prefix')
data_dir = get_option('datadir')
doc_dir = data_dir / 'doc/deltad'
helper_dir = get_option('libexecdir') / 'deltad'
unit_dir = get_option('unitdir')

# The sources name the Debian package's paths.
relocate = [python, files('relocate.py'), '@INPUT@',
  '--move', '/usr/bin/deltad', prefix / get_option('bindir') / 'deltad',
  '--move', '/usr/libexec/deltad', prefix / helper_dir,
  '--move', '/usr/share/doc/deltad', prefix / doc_dir,
  '--move', '/etc/deltad', config_dir]

foreach unit : [
  '../systemd/deltad.service', '../systemd/deltad.socket', '../systemd/deltad-s3.socket',
  'deltad-secret.service',
]
  custom_target(input: unit, output: unit.split('/')[-1], command: relocate, capture: true,
    install: true, install_dir: unit_dir)
endforeach
custom_target(input: 'tmpfiles.conf', output: 'deltad.conf', command: relocate, capture: true,
  install: true, install_dir: 'lib/tmpfiles.d')
install_data('sysusers.conf', rename: 'deltad.conf', install_dir: 'lib/sysusers.d')
install_symlink('deltad-secret.service', pointing_to: '../deltad-secret.service',
  install_dir: unit_dir / 'deltad.service.wants')
install_data('create-secret', install_dir: helper_dir, install_mode: 'rwxr-xr-x')

installed_config = custom_target(input: ['../config/deltad.conf', 'admin.conf'],
  output: 'installed.conf', command: relocate, capture: true, build_by_default: true)
meson.add_install_script('install-config', installed_config, config_dir)

install_subdir('../config', install_dir: data_dir / 'deltad', strip_directory: true)
install_subdir('../docs', install_dir: doc_dir)
install_data('../README.md', '../openapi.yaml', install_dir: doc_dir)
install_data('../clients/hadoop/README.md', install_dir: doc_dir / 'clients/hadoop')
install_symlink('config', pointing_to: '../../deltad', install_dir: doc_dir)

# Commands and options come from the programs' own help, and keys from docs/configuration.md.
generate = [python, '-B']
modules = files('program_help.py', 'roff.py')
foreach page : [
  ['deltad', '8', ['deltad.md', deltad]],
  ['deltactl', '1', ['deltactl.md', deltactl]],
  ['deltad.conf', '5', ['deltad.conf.md', '../docs/configuration.md']],
]
  custom_target(input: page[2], output: page[0] + '.' + page[1], depend_files: modules,
    command: [generate, files('man_page.py'), page[0], page[1], meson.project_version(),
      config_dir, prefix / doc_dir, '@INPUT@'],
    capture: true, install: true, install_dir: get_option('mandir') / 'man' + page[1])
endforeach

foreach name, program : {'deltad': deltad, 'deltactl': deltactl}
  custom_target(name + '-completion', input: ['completion.bash', program], output: name,
    depend_files: modules, command: [generate, files('completion.py'), '@INPUT@'],
    capture: true, install: true, install_dir: data_dir / 'bash-completion/completions',
    install_mode: 'rw-r--r--')
endforeach
