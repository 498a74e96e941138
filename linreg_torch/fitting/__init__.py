"""The one path from numeric rows to a fitted line. It knows no config file."""
