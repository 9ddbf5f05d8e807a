"""Robot policies written once against a topic contract. See docs/architecture.md for the map."""
