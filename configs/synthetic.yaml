# Generated rows, so each fitted weight is printed beside the true one.
data:
  synthetic:
    rows: 10000
    features: 5
    noise: 0.5
    correlation: 0.3
