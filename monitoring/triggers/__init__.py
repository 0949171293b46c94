"""What the Triggers pages show: schedules in words, versions and the dependency graph."""
