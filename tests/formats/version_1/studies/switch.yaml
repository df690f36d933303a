# Names the MLflow experiment.
name: switch

# smoke shrinks the study to seconds, for trying it out. It overrides this file, not --set.
size: full

# auto, cpu or cuda.
device: auto

# The data: an s3:// prefix, or a path relative to this file. --data overrides it.
data: null

# Run these parts alone, such as lstm and trends. --only overrides it.
only: []

# Leave out these parts. --skip overrides it.
skip: []

# Trains Real-X and its rivals, and judges them and Captum's attributions with Eval-X.
kind: realx

# The rows to explain.
cases:
  # switch (made up), mnist, ecg, cardiomegaly, or prepared: a cohort, or your own arrays.
  source: switch
  # Keep a fixed sample of this many rows. null keeps all.
  max_rows: null
  # For cardiomegaly: the pixels along each side of an image.
  side: 96
  # For cardiomegaly: the most images with no finding.
  max_normal: 2824

# For the switch source: its sets, each with its share to keep, unless realx.keep is null.
switch:
  S1: 0.4
  S2: 0.4
  S3: 0.5

# Trainings of Real-X and Eval-X. Rivals and checks use the first.
replicates: 5

# The explainers and the evaluator.
realx:
  # The share of units to select. null: the fewest that keep the accuracy, as `within` says.
  keep: 0.1
  # The share of the full input's accuracy that may be lost, if keep is null.
  within: 0.05
  # λ, the cost of keeping every unit. If set, it replaces keep and within.
  penalty: null
  # null: as the labels suggest.
  task: null
  # null: a table's features, a series' variable × window cells, a signal's windows, patches.
  units: null
  # A window's steps, or a patch's side. null: 4 windows, 24 in a signal, or 8 × 8 patches.
  size: null
  # For images, a Hugging Face name or an absolute path, for predictors and the evaluator.
  backbone: null
  # Of a predictor or an evaluator. A selector takes a third. null: by the number of rows.
  steps: null
  # null: 256 for a table or a small image, 32 for an image, and else 64.
  batch_size: null
  # null: 0.003; 0.01 for a series, and 0.0002 for a backbone.
  learning_rate: null
  # Each further replicate adds 1.
  seed: 0
  # Any of l2x, invase and basex.
  rivals:
  - l2x
  - invase
  - basex
  # The most test rows that Captum attributes.
  sample: 2000
  # The sparsities at which attributions are scored.
  keeps:
  - 0.09
  - 0.18
  - 0.27
  - 0.36
  - 0.45
  - 0.63
  # Fractions of the units at which to retrain, in both of ROAR's senses.
  roar: []
  # Also score Real-X under its authors' evaluator, which trains for 500 epochs.
  authors: false
  # Test cases in the blind ranking sheet. Up to 10 of them are also drawn with names.
  cases: 4

# Whether pictures of single cases go to MLflow as well as to the store.
share_patient_views: true
