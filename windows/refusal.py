class Refusal(Exception):
    """A request that changed nothing. The message is for the person who asked, and says what to do instead."""
