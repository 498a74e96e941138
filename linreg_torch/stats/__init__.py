"""What a fit says about itself, in words."""
