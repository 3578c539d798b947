"""The subcommands of `limbal gallery`."""
