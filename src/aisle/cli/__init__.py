"""The `aisle` command: one module for each subcommand."""
