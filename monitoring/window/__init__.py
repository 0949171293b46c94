"""What pages show of one window: its history, and the tree of what it needs."""
