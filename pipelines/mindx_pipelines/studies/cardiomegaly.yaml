# Real-X on NIH's chest X-rays: cardiomegaly or no finding.
name: cardiomegaly
kind: realx
cases:
  source: cardiomegaly
realx:
  keep: 0.125
  rivals: [l2x, invase, basex]
