"""Configs, run folders and saved models."""
