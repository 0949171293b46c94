"""How the installation stands: its capacity, the handover and the metrics."""
