"""Run directories: recording a run, and reading it back."""
