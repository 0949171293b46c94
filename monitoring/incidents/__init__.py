"""Incidents: `detection` finds them, `reconcile` stores them, `reports` words them, `actions` handles them."""
