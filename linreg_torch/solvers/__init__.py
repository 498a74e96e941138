"""The closed-form optimum, and the set-up that lets descent reach it."""
