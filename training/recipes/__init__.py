"""Training recipes as TOML files, and their schema."""
