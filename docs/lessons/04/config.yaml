# Disease progression from two blood measurements: s1 is in the hundreds, and s5 is near 5.
dtype: float64
data:
  builtin: diabetes
  features: [s1, s5]
split:
  validation: 0
  test: 0
train:
  batch_size: full
  schedule: constant
  tolerance: 1e-6
  max_epochs: 200
