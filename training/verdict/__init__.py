"""Fits the `verdict` model, which predicts whether a capture will match and which measure costs it most."""
