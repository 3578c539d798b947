"""Iris normalization, encoding and matching."""
