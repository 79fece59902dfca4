"""The failures that a user can mend. Each message is one line that names the cause."""


class SunsetError(Exception):
    """The base of every error that kube-sunset raises on purpose."""


class BadInputError(SunsetError):
    """A file, flag or setting cannot be used. The command line exits with 2."""


class UnreachableError(SunsetError):
    """The cluster or AWS cannot be reached, or refuses. The command line exits with 1."""
