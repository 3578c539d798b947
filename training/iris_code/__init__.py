"""Trains the encoder of the iris code."""
