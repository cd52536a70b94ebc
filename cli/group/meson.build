cli_group_sources = files(
  'access.cpp',
  'commands.cpp',
  'founding.cpp',
  'inspection.cpp',
  'orders.cpp',
  'plan.cpp',
  'signing.cpp',
  'trial.cpp',
  'trial_group.cpp',
  'values.cpp',
)
