"""Everything that the package raises on purpose."""

from typing import Literal

Reason = Literal["time", "memory", "grammar"]


class IdentitySearchError(Exception):
    """The base of every error below. Its text is written for the user."""


class BadInput(IdentitySearchError, ValueError):
    """The request cannot be served as it stands. The text names the cause and the fix."""


class NotFound(IdentitySearchError):
    """No identity was found; `reason` says whether time, memory or the grammar ran out."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[1])


class InternalError(IdentitySearchError):
    """Two independent routes disagree. This is a fault in the package, never an answer."""
