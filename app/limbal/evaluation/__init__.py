"""Evaluation of a method on directories of labelled images."""
