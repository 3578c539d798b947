"""The steps of an enrollment. `values` imports no NumPy."""
