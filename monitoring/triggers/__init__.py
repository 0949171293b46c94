"""What pages show of triggers: each one's row, its schedule in words, its versions and the dependency graph."""
