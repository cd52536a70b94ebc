node_main_dep = declare_dependency(dependencies: [node_dep, backends_dep, cli_framework_dep])
