"""The `unsupervised` method: Ohmaid, Eddarouich, Bourouhou and Timouyas (2020). It loads no model."""

from limbal.methods.unsupervised.method import build_method

__all__ = ["build_method"]
