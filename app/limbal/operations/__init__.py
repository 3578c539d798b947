"""One typed class for each operation, which the library, the workers and the commands all run.

The service's parent process builds operations without NumPy, so these modules import array code inside their methods.
"""
