"""The options that edit a graph, by name: a placeholder and a description. Reading them imports nothing slow."""

import tomllib
from pathlib import Path

OPTIONS: dict[str, list[str]] = tomllib.loads((Path(__file__).parent / "share/config/options.toml").read_text())
