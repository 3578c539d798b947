"""Warm worker processes, for the service and the command line."""
