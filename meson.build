project('deltad', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=c17', 'buildtype=debugoptimized', 'warning_level=2', 'werror=true'])

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DDELTAD_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wformat=2', '-Wno-format-nonliteral', '-Wvla', '-Wstrict-prototypes',
  '-Wmissing-prototypes', '-fstack-protector-strong',
  '-fno-semantic-interposition', # or no function of a static library is inlined in its own file
  language: 'c')

# For the libraries that every value of a data file passes through: their loops are vectorised.
hot_loops = get_option('optimization') == '2' ? ['optimization=3'] : []

config_dir = get_option('prefix') / get_option('sysconfdir') / 'deltad'

root_include = include_directories('.')

threads = dependency('threads')
crypto = dependency('libcrypto')
curl = dependency('libcurl')
expat = dependency('expat')
gnutls = dependency('gnutls')
inih = dependency('inih')
jansson = dependency('jansson')
libm = meson.get_compiler('c').find_library('m')
microhttpd = dependency('libmicrohttpd')
sqlite = dependency('sqlite3')
systemd = dependency('libsystemd')
uv = dependency('libuv')
zlib = dependency('zlib')
brotli = dependency('libbrotlidec')
lz4 = dependency('liblz4')
snappy = dependency('snappy')
xxhash = dependency('libxxhash').partial_dependency(compile_args: true) # all of it is inlined
zstd = dependency('libzstd')

subdir('lib')
subdir('proto')
subdir('daemon')

deltad = executable('deltad', deltad_sources, dependencies: deltad_deps, install: true)
deltactl = executable('deltactl', deltactl_sources, dependencies: deltactl_deps, install: true)

subdir('packaging')

if get_option('tests')
  subdir('tests/unit')
  subdir('tests/fuzz')
endif
