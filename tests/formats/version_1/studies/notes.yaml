# Names the MLflow experiment.
name: notes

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

# Fine-tunes a text encoder, and scores each token of its vocabulary.
kind: notes

# Made-up MIMIC-III tables, used when no data is given.
made_up:
  # ICU stays to make up. About 90% enter the cohort.
  stays: 5000
  # Fixes every made-up row.
  seed: 0

# The texts and their labels.
notes:
  # mimic3-notes, or notes-table: your own table of texts and labels.
  source: mimic3-notes
  # For notes-table: the column of the texts.
  text: text
  # For notes-table: numbers, or the names of classes.
  label: label
  # For notes-table, optional. Rows with one id share a split.
  id: id
  # For notes-table, optional. It takes the place of id.
  patient: patient
  # For notes-table, optional: train, val or test.
  split: split
  # Needed only if the labels could be either.
  decimal: null
  # null: as the labels suggest.
  task: null
  # Keep a fixed sample of this many texts. null keeps all.
  max_rows: null

# A Hugging Face name, or a folder from save_pretrained.
encoder: dmis-lab/biobert-v1.1

# The fine-tuning.
training:
  # Of each text, from its start. The encoder's own limit holds too.
  max_tokens: 512
  # Passes over the training texts.
  epochs: 4
  # Texts in each step.
  batch_size: 16
  # null: 0.00003 at BERT-base's width, and more for a narrower encoder.
  learning_rate: null
  # Fixes the new head, the batches and the dropout.
  seed: 0

# The gates. Each seed costs about an epoch of fine-tuning.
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
  seeds: 4
  # Restarts of every fit but the gates of the LSTM, or of your own model. null: seeds.
  other_seeds: null
  # How many of them are pooled.
  best: 3
  # Steps that share each fit's seeds. Scores do not depend on it.
  shards: 2

# A file of medical words, one a line, or a Hunspell .dic.
word_list: null

# Training texts that Captum attributes. 0 skips the comparison with simpler choices.
attributed: 2000
