object_needs = [crypto_dep]
object_lib = static_library('object',
  files(
    'attributes.cpp',
    'key_attributes.cpp',
    'schema.cpp',
    'secret_key_types.cpp',
    'templates.cpp',
  ),
  cpp_args: strict,
  dependencies: object_needs)
object_dep = declare_dependency(link_with: object_lib, dependencies: object_needs)
