"""Defaults that the library and a study's settings share. The settings cannot import torch."""

BUDGET = 0.1
BUDGETS = (0.02, 0.05, 0.1, 0.2, 0.4)
TOLERANCE = 0.01
MAX_ODDS_RATIO = 1.1
KEEPS = (0.02, 0.05, 0.1, 0.2, 0.4)
WITHIN = 0.05
ENCODER = "dmis-lab/biobert-v1.1"
MAX_TOKENS = 512
