"""A learner's own gradient: load it, call it, check it against autograd, and train with it."""
