"""Outputs of a result: JSON documents, PNG files and drawings."""
