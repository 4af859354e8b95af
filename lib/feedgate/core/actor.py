"""Who is acting, and what they may do."""

import getpass
from dataclasses import dataclass
from enum import IntEnum

from feedgate.core.errors import NotAllowedError


class Role(IntEnum):
    VIEWER = 1
    STEWARD = 2
    ADMIN = 3


@dataclass(frozen=True, slots=True)
class Actor:
    name: str
    role: Role

    def can(self, role: Role) -> bool:
        return self.role >= role

    def require(self, role: Role, to: str) -> None:
        """Refuse unless the actor has `role`; `to` finishes the sentence "… is needed to"."""
        if not self.can(role):
            raise NotAllowedError(f"The {role.name.lower()} role is needed to {to}. Ask an admin for it.")


SYSTEM = Actor("system", Role.ADMIN)


def local_user() -> Actor:
    """Whoever runs the process already holds the store's credentials, and so is an admin."""
    try:
        return Actor(getpass.getuser(), Role.ADMIN)
    except (KeyError, OSError):  # A container's user may have no name.
        return Actor("local user", Role.ADMIN)
