"""Expected failures. Each message names the cause and the next step."""


class LoopcastError(Exception):
    """No answer could be given."""

    exit_status = 1


class InputError(LoopcastError):
    """The command, or a file that it names, cannot be used as it is."""

    exit_status = 2


class ProgramFailure(LoopcastError):
    """The user's program crashed, gave up or did not end."""
