# Names the MLflow experiment.
name: demo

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

# Trains the MIND paper's models, regularly and with PGD, and audits them as it does.
kind: mortality

# Made-up MIMIC-III tables, used when no data is given.
made_up:
  # ICU stays to make up. About 90% enter the cohort.
  stays: 5000
  # Fixes every made-up row.
  seed: 0

# The stays to study.
cohort:
  # mimic3, mimic4, meds, mimic3-benchmark, physionet2012 or table. auto tells the first four.
  source: auto
  # benchmark copies the reference extractor. null: corrected, but for mimic3-benchmark.
  profile: null
  # How much of each stay is used, from its start.
  window_hours: 48.0
  # The length of a bin.
  step_hours: 0.8
  # The variables to keep, in order. null keeps all.
  variables: null
  # For the source table: its files and columns.
  table: null
  # For the source meds: its codes, or a YAML file of them. null: MIMIC-IV's.
  codes: null
  # Keep a fixed sample of this many stays. null keeps all.
  max_stays: null

# Trainings of each model. With 1, the findings describe those weights alone.
replicates: 1

# The LSTM.
lstm:
  # Hidden units in each layer.
  width: 32
  # Stacked LSTM layers.
  layers: 2
  # On the input and on the last hidden state, in training only.
  dropout: 0.2

# The Transformer.
transformer:
  # Of the encoder and of its feed-forward layers.
  width: 16
  # Attention heads. They must divide the width.
  heads: 1
  # Encoder layers.
  layers: 1
  # On what each attention and feed-forward layer adds, in training only.
  dropout: 0.1

# The 8-layer CNN.
cnn:
  # Channels of the widest layer. The other seven keep the paper's proportions.
  width: 36
  # On the input, in training only.
  dropout: 0.2

# Every model is trained this way.
training:
  # fast: one cycle of AdamW. paper: AMSGrad, halving the rate on each plateau.
  schedule: fast
  # null: 8. The paper's schedule has none, as it stops by itself.
  epochs: null
  # null: 64, or 100 for the paper's schedule.
  batch_size: null
  # null: 0.004, or 0.001 for the paper's schedule.
  learning_rate: null
  # null: 0.3, or 0 for the paper's schedule.
  weight_decay: null
  # Fixes the first weights, the batches and the dropout. Each further replicate adds 1.
  seed: 0

# The attack that the PGD models are trained against.
pgd:
  # The most that any input cell may move, in standard deviations for a value.
  epsilon: 0.02
  # Attack steps on each training batch.
  steps: 3

# Accuracy and robustness on test rows.
evaluation:
  # Steps of the attack on test rows, which uses pgd.epsilon.
  attack_steps: 20

# The gates, and the other transformations.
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
  other_seeds: 2
  # How many of them are pooled.
  best: 5
  # Steps that share each fit's seeds. Scores do not depend on it.
  shards: 2

# Captum's attributions, and the sanity check.
checks:
  # Random test patients whose attributions are averaged.
  sample: 100
  # Of each layer, in the sanity check.
  shuffles: 2
  # Restarts of MIND after each shuffle.
  seeds: 1
  # Steps that share the layers. Results do not depend on it.
  shards: 10

# Real-X on the first LSTM, judged by Eval-X.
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
  steps: 900
  # null: 256 for a table or a small image, 32 for an image, and else 64.
  batch_size: null
  # null: 0.003; 0.01 for a series, and 0.0002 for a backbone.
  learning_rate: null
  # Each further replicate adds 1.
  seed: 0
  # Any of l2x, invase and basex.
  rivals: []
  # The most test rows that Captum attributes.
  sample: 300
  # The sparsities at which attributions are scored.
  keeps:
  - 0.02
  - 0.05
  - 0.1
  - 0.2
  - 0.4
  # Fractions of the units at which to retrain, in both of ROAR's senses.
  roar: []
  # Also score Real-X under its authors' evaluator, which trains for 500 epochs.
  authors: false
  # Test cases in the blind ranking sheet. Up to 10 of them are also drawn with names.
  cases: 6

# Whether pictures of single stays go to MLflow as well as to the store.
share_patient_views: false
