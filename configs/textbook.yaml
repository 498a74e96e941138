# Descent as a textbook does it, on the points (1, 1) (2, 3) (3, 2) (4, 3) (5, 5).
#
# Check the first step by hand, with train.epochs=1. From w = b = 0, every error is -y, so
#   dJ/dw = mean(2 * error * x) = -20   and   dJ/db = mean(2 * error) = -5.6
# and one step of 0.01 against them gives w = 0.2 and b = 0.056.
#
# After 1000 steps, w = 0.801552 and b = 0.394396. The optimum is w = 0.8 and b = 0.4.
dtype: float64
data:
  builtin: five_points
train:
  scaling: none
  batch_size: full
  lr: 0.01
  epochs: 1000
