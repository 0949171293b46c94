"""Looking after the stored data as a whole: backing it up, moving it and pruning it."""
