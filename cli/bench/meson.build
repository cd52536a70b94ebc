cli_bench_sources = files('commands.cpp', 'subject.cpp', 'workloads.cpp')
