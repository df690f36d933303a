"""Sizes past which input is refused. All lie well above real use."""

MAX_SEEDS = 1_000
MAX_FEATURES = 100_000
MAX_VARIABLES = 10_000
MAX_CLASSES = 1_000
MAX_STEPS = 10_000
MAX_CELLS = 2_000_000_000
MAX_RECORD_BYTES = 10 << 20
MAX_SETTINGS_BYTES = 64 << 10
MAX_SETTINGS_DEPTH = 10
MAX_SUBGROUP_LEVELS = 200
MAX_BUDGETS = 50
MAX_REPLICATES = 50
MAX_DAG_STEPS = 5_000

# Fewer patients than this get no bound and no line of their own in a report.
MIN_PATIENTS = 11
