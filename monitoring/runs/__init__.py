"""The list of runs: its filters, its pages, and plans for what it selects."""
