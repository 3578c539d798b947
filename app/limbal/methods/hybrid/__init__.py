"""The `hybrid` method: Tikhonova and Pavelyeva (2020)."""

from limbal.methods.hybrid.method import build_method

__all__ = ["build_method"]
