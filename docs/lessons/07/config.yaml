# Disease progression from all ten measurements. Cross-validation holds out rows of its own.
dtype: float64
data:
  builtin: diabetes
split:
  validation: 0
  test: 0
  folds: 5
train:
  solver: exact
