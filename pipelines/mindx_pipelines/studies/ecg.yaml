# Real-X on heartbeats in WFDB records such as MIT-BIH's: normal or premature ventricular.
name: ecg
kind: realx
cases:
  source: ecg
realx:
  keep: 0.125
  rivals: [l2x, invase, basex]
  roar: [0.25]
