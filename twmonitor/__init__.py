"""The Django project: settings, the long-running services and the command line."""

import gc

# Before any other import: at Python's default of 700, collecting costs a command 7 ms before Django has started.
gc.set_threshold(20_000)
