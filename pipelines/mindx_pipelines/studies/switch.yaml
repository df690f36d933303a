# Real-X on its authors' made-up sets S1 to S3, where what matters is known.
name: switch
kind: realx
cases:
  source: switch
replicates: 5
realx:
  rivals: [l2x, invase, basex]
  keeps: [0.09, 0.18, 0.27, 0.36, 0.45, 0.63]
  cases: 4
share_patient_views: true
