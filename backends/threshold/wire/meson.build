wire_needs = [protocol_dep, libssl, toml]
wire_lib = static_library('wire',
  files(
    'address.cpp',
    'channel.cpp',
    'codec.cpp',
    'custodian.cpp',
    'group_file.cpp',
    'history.cpp',
    'identity.cpp',
    'key_file.cpp',
    'key_messages.cpp',
    'message.cpp',
    'order.cpp',
    'socket.cpp',
    'text_files.cpp',
    'tls_context.cpp',
    'toml_table.cpp',
  ),
  cpp_args: strict,
  dependencies: wire_needs)
wire_dep = declare_dependency(link_with: wire_lib, dependencies: wire_needs)
