"""The jobs of scripts/benchmark.py, one file for each way of calling the product."""
