"""Every change of a run's status. Each happens under its trigger's lock: see `locks`."""
