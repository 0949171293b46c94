"""Incidents: finding root causes that need a person, keeping a row for each, and what people do about them."""
