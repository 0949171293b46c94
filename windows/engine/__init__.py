"""The scheduler and the worker. Each change of a run is in `transitions`, and happens under a lock from `locks`."""
