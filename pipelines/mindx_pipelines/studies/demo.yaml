# The mortality study on made-up MIMIC-III tables, with small models.
name: demo
made_up:
  stays: 5000
lstm:
  width: 32
transformer:
  width: 16
  heads: 1
  layers: 1
cnn:
  width: 36
mind:
  other_seeds: 2
checks:
  shuffles: 2
realx:
  steps: 900
  sample: 300
  cases: 6
