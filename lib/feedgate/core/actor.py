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
    also_sees: tuple[str, ...] = ()  # Further feeds, as a viewer.

    @property
    def is_limited(self) -> bool:
        return "*" not in self.feeds

    def can(self, role: Role, feed: str | None = None) -> bool:
        patterns = (*self.feeds, *self.also_sees) if role == Role.VIEWER else self.feeds
        return self.role >= role and (feed is None or any(fnmatchcase(feed, pattern) for pattern in patterns))

    def covers(self, feed: str) -> bool:
        """Whether the actor may see the feed."""
        return self.can(Role.VIEWER, feed)

    def name_for(self, feed: str) -> str:
        """What the actor may be told that a feed is called."""
        return feed if self.covers(feed) else "a feed that you cannot see"

    def require(self, role: Role, to: str, feed: str | None = None) -> None:
        """Refuse unless the actor has `role`, for `feed` if one is given. `to` ends "… is needed to"."""
        if not self.can(role):
            raise NotAllowedError(f"The {role.name.lower()} role is needed to {to}. Ask an admin for it.")
        if not self.can(role, feed):
            raise NotAllowedError(
                f"Your role does not cover {self._words_for(feed)}. Ask an admin to add it."
            )

    def _words_for(self, feed: str | None) -> str:
        return (
            "all feeds" if feed == "*" else f"the feed {feed}" if feed and self.covers(feed) else "that feed"
        )


SYSTEM = Actor("system", Role.ADMIN)


def local_user() -> Actor:
    """Whoever runs the process already holds the store's credentials, and so is an admin."""
    try:
        return Actor(getpass.getuser(), Role.ADMIN)
    except (KeyError, OSError):  # A container's user may have no name.
        return Actor("local user", Role.ADMIN)
