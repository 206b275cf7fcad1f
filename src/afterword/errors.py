"""Conditions that a person or an agent can act on. Each message gives a cause and a remedy."""


class AfterwordError(Exception):
    """Shown as one line, never as a traceback."""


class Invalid(AfterwordError):
    """The input is malformed or past a limit."""


class NotFound(AfterwordError):
    """Nothing visible from here has that citation or name."""


class Denied(AfterwordError):
    """The caller lacks the authority."""


class Conflict(AfterwordError):
    """Somebody else got there first."""


class StoreError(AfterwordError):
    """The store cannot be read or written."""


class Busy(StoreError):
    """Another process held the write lock for longer than this caller may wait."""


class Damaged(StoreError):
    """A database file is corrupt."""
