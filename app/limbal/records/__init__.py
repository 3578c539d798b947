"""Builds iris records from results. `parameters` and `record` import no NumPy."""
