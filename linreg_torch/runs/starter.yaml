# Run this with:  linreg train config.yaml
# Only the data is required. Every other value here is the default.
# Any key can be changed for one run:  linreg train config.yaml train.lr=0.01

seed: 0
device: auto          # auto | cpu | cuda | cuda:N | mps
dtype: float32        # of descent; float32 | float64
report: true          # write report.html

data:
  builtin: diabetes   # for your own table, replace this line with the next two
  # path: my_table.csv
  # target: price
  features: null      # null means every other usable column, or list them: [bmi, bp]
  drop: []
  categorical: []     # columns that are categories although they look like numbers
  missing: auto       # auto | drop | impute | error

split:
  validation: auto    # auto is 0.1 of the rows, or none under 100 rows
  test: auto          # auto is 0.2 of the rows, or none under 100 rows

terms:
  degree: 1           # 2 adds the square of each numeric column
  interactions: false # true, or pairs: [bmi:bp]
  log: []             # columns to take the log of; the target may be one

model:
  loss: mse           # mse | mae | huber | quantile
  l1: 0               # lasso; a number, or auto to choose by cross-validation
  l2: 0               # ridge; the same
  hidden: []          # [64, 64] makes it a neural net
  activation: relu    # relu | tanh

train:
  solver: descent     # descent | exact
  gradients: both     # both | manual | autograd
  gradient_fn: null   # my.py:grad trains with your own gradient in place of ours
  optimizer: auto     # auto | sgd | momentum | adam | adamw | fista
  lr: auto            # auto comes from the curvature of the loss; a number is obeyed
  schedule: auto      # auto | constant | linear | cosine
  scaling: auto       # auto | whiten | standard | none
  epochs: auto        # auto runs until converged; a number runs exactly that many
  batch_size: auto    # auto | full | a number
