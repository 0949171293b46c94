"""Errors as the console, the API and the command line show them."""


class Refusal(Exception):
    """A request that changed nothing. The message is for the person who asked, and says what to do instead."""


def first_line(error: Exception) -> str:
    """Of a database's error, whose later lines hold hints and the statement."""
    return str(error).strip().partition("\n")[0]
