project('qhsm', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: [
    'cpp_std=c++20', 'buildtype=custom', 'optimization=2', 'debug=false', 'warning_level=2',
    'werror=true', 'b_pie=true', 'default_library=static',
  ])

cpp = meson.get_compiler('cpp')

add_project_arguments(cpp.get_supported_arguments(
  '-fvisibility=hidden', '-fvisibility-inlines-hidden', '-ffunction-sections', '-fdata-sections',
  '-fstack-protector-strong', '-fstack-clash-protection', '-fcf-protection', '-fno-plt',
  '-D_GLIBCXX_ASSERTIONS',
  # Designated initialisers leave the other members at their defaults on purpose.
  '-Wno-missing-field-initializers',
  # g++ 12 reports these two inside libstdc++'s own string and vector code (GCC bug 105329).
  '-Wno-restrict', '-Wno-stringop-overread',
), language: 'cpp')
# RSA and EC work below EVP_PKEY, which a host's default ENGINE would take over.
add_project_arguments('-DOPENSSL_SUPPRESS_DEPRECATED', language: 'cpp')
add_project_link_arguments(
  '-Wl,-z,relro', '-Wl,-z,now', '-Wl,-z,noexecstack', '-Wl,--gc-sections', language: 'cpp')

if get_option('fuzzers')
  add_project_arguments('-fsanitize-coverage=inline-8bit-counters,pc-table', language: 'cpp')
endif

# For everything that ships.
strict = ['-Wconversion', '-Wshadow', '-Wformat=2', '-Wnon-virtual-dtor', '-Wvla', '-Wundef']
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  strict += ['-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=3']
endif

includes = include_directories('include', 'src', 'backends')
version_header = configure_file(output: 'qhsm_version.hpp', configuration: {
  'QHSM_VERSION': '"@0@"'.format(meson.project_version()),
  'QHSM_VERSION_MAJOR': meson.project_version().split('.')[0],
  'QHSM_VERSION_MINOR': meson.project_version().split('.')[1],
})
root = include_directories('.')

threads = dependency('threads')
libcrypto = dependency('libcrypto', version: '>= 3.0')
libssl = dependency('libssl', version: '>= 3.0')
sodium = dependency('libsodium', version: '>= 1.0.18')
gmp = dependency('gmp')
nettle = [dependency('hogweed', version: '>= 3.7.2'), dependency('nettle')]
sqlite = dependency('sqlite3')
cbor = dependency('libcbor')
fmt = dependency('fmt')
toml = dependency('tomlplusplus')
p11_kit = dependency('p11-kit-1', include_type: 'system')

# Each folder may use only those above it here.
subdir('src/base')
subdir('src/crypto')
subdir('src/store')
subdir('src/object')
subdir('src/mechanism')
subdir('src/token')
subdir('backends')
subdir('src/cryptoki')
subdir('cli')

# Declared here so that they land at the top of the build folder.
module = shared_library('qhsm',
  link_whole: cryptoki_lib,
  dependencies: cryptoki_dep,
  # A host may unload the module while its threads still hold thread-local state of ours.
  link_args: ['-Wl,-z,nodelete', '-Wl,-Bsymbolic', '-Wl,--version-script=' + cryptoki_exports],
  install: true,
  install_dir: get_option('libdir') / 'pkcs11')
qhsm = executable('qhsm', 'cli/main.cpp', cpp_args: strict, dependencies: cli_dep, install: true)
qhsm_node = executable('qhsm-node', 'cli/node/main.cpp',
  cpp_args: strict,
  dependencies: node_main_dep,
  install: true)

subdir('packaging')
subdir('tests')
