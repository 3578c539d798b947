"""Fits the linear score of the `unsupervised` method. Needs no PyTorch."""
