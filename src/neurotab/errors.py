"""The one exception for a user's mistake, and the one warning category."""


class NeurotabError(ValueError):
    """Bad input or settings. The message is one sentence that names the cause."""


class NeurotabWarning(UserWarning):
    """The work went on, but the user should know something about its result."""
