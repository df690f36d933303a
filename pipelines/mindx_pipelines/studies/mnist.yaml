# Real-X on MNIST's digits, pixel by pixel, also under its authors' evaluator.
name: mnist
kind: realx
cases:
  source: mnist
realx:
  keep: 0.039
  size: 1
  rivals: [basex, l2x]
  keeps: [0.01, 0.02, 0.039, 0.1, 0.2]
  authors: true
share_patient_views: true
