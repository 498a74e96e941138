# A parabola with noise. Everything about the training is left to the defaults.
dtype: float64
data:
  synthetic:
    rows: 1000
    features: 1
    curvature: 1
    noise: 0.5
model:
  hidden: [64]
