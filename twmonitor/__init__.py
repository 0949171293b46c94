"""The Django project: settings, the long-running services and the command line."""
