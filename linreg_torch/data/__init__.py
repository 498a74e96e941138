"""From files and frames to numeric rows, splits and batches."""
