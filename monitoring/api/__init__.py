"""The JSON API. Only `urls` is imported from outside, and only once a request needs it."""
