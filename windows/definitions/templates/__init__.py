"""Reading triggers out of ARM and Synapse templates."""
