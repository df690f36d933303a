# Names the MLflow experiment.
name: audit

# smoke shrinks the study to seconds, for trying it out. It overrides this file, not --set.
size: full

# auto, cpu or cuda.
device: auto

# The data: an s3:// prefix, or a path relative to this file. --data overrides it.
data: rows.npz

# Run these parts alone, such as lstm and trends. --only overrides it.
only: []

# Leave out these parts. --skip overrides it.
skip: []

# An audit of your own model. Running it runs your code.
kind: audit

# The model. Paths are relative to this file.
model:
  # package.module:function or file.py:function, which takes no argument.
  factory: model.py:make
  # Files to put beside the code, other than the modules that it imports.
  include: []
  # A state dict, as .safetensors or from torch.save.
  weights: null

# A model to compare it with, which takes the same inputs.
old_model: null

# How the model is called.
inputs:
  # What the model returns: logit, probability or value.
  output: logit
  # The key or position of the prediction, if the model returns several things.
  pick: null
  # The axis of the features, or several.
  feature_axis: -1
  # Of several inputs, those to audit. The rest pass through.
  gated: null
  # The input that holds each row's number of real steps.
  lengths: null
  # The input that is true on padded steps.
  padding: null
  # For integer tokens, the name of the embedding layer.
  embedding: null
  # Features that close together, by the group's name.
  groups: null
  # Group each variable of a cohort with its missing indicator.
  group_indicators: false
  # Fixes the split, if the data has none, and every restart.
  seed: 0

# Where a prediction becomes a decision. null: 0.5 for a probability.
threshold: null

# Go on even if the labels show that the model is no better than chance.
allow_chance: false

# What must hold for a release.
rules:
  # The run fails unless each of these is shown to be ignored.
  must_ignore:
  - x2
  # The run fails unless each of these is shown to be used.
  must_use: []
  # As a share of the mean change with every feature removed.
  tolerance: 0.01

# The budget, and the gates.
mind:
  # paper: a cosine penalty, a learned bias and AMSGrad, to a max_distance of 0.05 if null.
  recipe: default
  # The paper's λ. null: each shard searches for one that meets the paper's limits.
  paper_weight: null
  # How far predictions may move, as a share of how far they move with every gate closed.
  budget: 0.1
  # The same limit as a mean change in prediction. If set, it replaces budget.
  max_distance: null
  # Training rows that each seed draws. null: 4096, or for tokens 4/3 of them.
  rows_per_seed: null
  # The most rows in one pass of the model. null: 128 to 256; 2048 on a GPU; fewer texts.
  batch_size: null
  # Restarts of each fit.
  seeds: 24
  # Restarts of every fit but the gates of the LSTM, or of your own model. null: seeds.
  other_seeds: null
  # How many of them are pooled.
  best: 5
  # Steps that share each fit's seeds. Scores do not depend on it.
  shards: 2

# Scores across budgets.
path:
  # An empty list skips the path.
  budgets:
  - 0.02
  - 0.05
  - 0.1
  - 0.2
  - 0.4
  # Restarts at each budget.
  seeds: 4

# More to do: trends, periods, residual, attributions or sanity.
also: []

# Code that returns a mindx.Basis, Codec or Periods, whose gates are fitted as well.
own_transform: null

# For attributions and sanity.
checks:
  # Random test patients whose attributions are averaged.
  sample: 100
  # Of each layer, in the sanity check.
  shuffles: 5
  # Restarts of MIND after each shuffle.
  seeds: 1
  # Steps that share the layers. Results do not depend on it.
  shards: 10
