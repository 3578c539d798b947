"""One typed class for each operation, which the library, the workers and the commands all run."""
