cli_group_sources = files()
