"""Alerts: an outbox that is written with each incident, and its delivery through Apprise."""
