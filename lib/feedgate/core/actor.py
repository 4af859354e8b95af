"""Who is acting, and what they may do."""

import getpass
from dataclasses import dataclass
from enum import IntEnum
from fnmatch import fnmatchcase

from feedgate.core.errors import NotAllowedError


class Role(IntEnum):
    VIEWER = 1
    STEWARD = 2
    ADMIN = 3


@dataclass(frozen=True, slots=True)
class Actor:
    name: str
    role: Role
    feeds: tuple[str, ...] = ("*",)  # Globs over feed names: the role holds for these alone.

    def can(self, role: Role, feed: str | None = None) -> bool:
        return self.role >= role and (feed is None or self.covers(feed))

    def covers(self, feed: str) -> bool:
        return any(fnmatchcase(feed, pattern) for pattern in self.feeds)

    def require(self, role: Role, to: str, feed: str | None = None) -> None:
        """Refuse unless the actor has `role`, for `feed` if one is given. `to` ends "… is needed to"."""
        if feed is not None and not self.covers(feed):
            raise NotAllowedError(f"Your role does not cover the feed {feed}. Ask an admin to add it.")
        if not self.can(role):
            raise NotAllowedError(f"The {role.name.lower()} role is needed to {to}. Ask an admin for it.")


SYSTEM = Actor("system", Role.ADMIN)


def local_user() -> Actor:
    """Whoever runs the process already holds the store's credentials, and so is an admin."""
    try:
        return Actor(getpass.getuser(), Role.ADMIN)
    except (KeyError, OSError):  # A container's user may have no name.
        return Actor("local user", Role.ADMIN)
