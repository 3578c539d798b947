"""The implementation of each `limbal` subcommand."""
