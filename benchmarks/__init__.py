"""Measurements of speed, robustness and behaviour under load. Run each as `python -m benchmarks.NAME`."""
