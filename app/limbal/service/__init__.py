"""The HTTP service. Its event loop only moves bytes; workers compute."""
