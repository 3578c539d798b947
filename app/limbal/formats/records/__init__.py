"""Iris records: one codec for each standard."""
