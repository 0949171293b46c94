"""Running one attempt's job, without the database. The table of runners is in `windows.definitions.runners`."""
