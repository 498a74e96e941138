# Exam scores against hours of study, by plain descent on the raw numbers.
dtype: float64
data:
  builtin: exam
train:
  scaling: none
  batch_size: full
  lr: 0.01
  epochs: 100
