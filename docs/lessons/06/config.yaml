# 100 generated rows: x is drawn evenly from -3 to 3, and y is sin(x) plus noise of spread 0.3.
dtype: float64
data:
  path: wave.csv
  target: y
split:
  validation: 0.4
  test: 0.4
  shuffle: false  # the rows are in random order already, so the first 20 train
train:
  solver: exact
