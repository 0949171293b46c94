"""The long-running parts of the product: the scheduler, the worker and the console's server."""
