"""The error that the console, the API and the command line show as it is."""


class Refusal(Exception):
    """A request that changed nothing. The message is for the person who asked, and says what to do instead."""
