"""Who may sign in, and with which role."""

import ipaddress
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from feedgate.core.actor import SYSTEM, Actor, Role
from feedgate.core.errors import NotAllowedError
from feedgate.core.record import Record


class Grant(Record):
    role: Literal["viewer", "steward", "admin"]
    users: tuple[str, ...] = ()  # Names or globs, such as *@example.com.
    groups: tuple[str, ...] = ()
    feeds: tuple[str, ...] = ("*",)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not (self.users or self.groups):
            raise ValueError("a grant needs users or groups")
        if self.role == "admin" and "*" not in self.feeds:
            raise ValueError("an admin cannot be limited to some feeds")
        return self


class OidcSettings(Record):
    metadata_url: str | None = None
    client_id: str | None = None
    client_secret: SecretStr | None = None
    cookie_secret: SecretStr | None = None
    scope: str = "openid email profile"
    prompt: str = "login"  # Streamlit's own default, select_account, is one that many providers refuse.
    user_claim: str = "email"
    groups_claim: str = "groups"
    session_hours: float = Field(default=12, gt=0)


class ProxySettings(Record):
    user_header: str = "X-Forwarded-Email"
    groups_header: str = "X-Forwarded-Groups"
    secret_header: str = "X-Feedgate-Secret"
    secret: SecretStr | None = None


class AccessSettings(Record):
    sign_in: Literal["oidc", "proxy"] | None = None
    grants: tuple[Grant, ...] = ()
    oidc: OidcSettings = OidcSettings()
    proxy: ProxySettings = ProxySettings()

    def actor_for(self, user: str, groups: Collection[str]) -> Actor:
        """The highest role granted, for the feeds that it was granted for. Lower grants add feeds to view."""
        grants = [
            grant
            for grant in self.grants
            if any(fnmatchcase(user.casefold(), name.casefold()) for name in grant.users)
            or not set(grant.groups).isdisjoint(groups)
        ]
        if not grants or user.casefold() == SYSTEM.name:
            raise NotAllowedError(f"You are signed in as {user}, who has no role here. Ask an admin for one.")
        role = max(Role[grant.role.upper()] for grant in grants)
        held = [feed for grant in grants if grant.role == role.name.lower() for feed in grant.feeds]
        seen = [feed for grant in grants for feed in grant.feeds if feed not in held]
        return Actor(user.casefold(), role, tuple(held), tuple(seen))


def is_loopback(address: str | None) -> bool:
    with suppress(ValueError):
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    return False
