"""Compiled CPU loops. They change how fast an epoch runs, never what it computes."""
