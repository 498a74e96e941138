# Disease progression in 442 patients, from ten measurements. Scaling, learning rate and the
# number of epochs are all chosen from the data.
data:
  builtin: diabetes
  target: progression
train:
  gradients: both   # one copy learns by hand-written formulas, and one by autograd
  batch_size: 32
