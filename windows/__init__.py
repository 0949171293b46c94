"""The domain: triggers, their windows, and the engine that runs them."""
