"""Who is looking. Asked on every draw: Streamlit can run a page, dialog or fragment without the entry point."""

import hmac
import time
from collections.abc import Mapping
from typing import Any

import streamlit as st

from feedgate.core.access import AccessSettings, OidcSettings, ProxySettings, is_loopback
from feedgate.core.actor import Actor, local_user
from feedgate.core.errors import NotAllowedError, SettingsError

_FORWARDING_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-Ip")


class SignInNeededError(NotAllowedError):
    pass


def identify(access: AccessSettings) -> Actor:
    if access.sign_in == "oidc":
        if "is_logged_in" not in st.user:
            raise SettingsError(
                "Sign-in is set to oidc, but not set up here. Start it with feedgate dashboard."
            )
        return access.actor_for(*from_claims(access.oidc, st.user.to_dict()))
    if access.sign_in == "proxy":
        return access.actor_for(*from_headers(access.proxy, st.context.headers))
    is_forwarded = any(header in st.context.headers for header in _FORWARDING_HEADERS)
    if is_forwarded or not is_loopback(st.get_option("server.address")):
        raise NotAllowedError(
            "Without sign-in, the dashboard only serves its own machine. Set access.sign_in, or start it on "
            "127.0.0.1 and open it directly."
        )
    return local_user()


def from_claims(oidc: OidcSettings, claims: Mapping[str, Any]) -> tuple[str, list[str]]:
    if not claims.get("is_logged_in"):
        raise SignInNeededError("Sign in to see the feeds.")
    # Streamlit keeps its cookie for thirty days, and never looks at a token's age.
    if time.time() - claims.get("iat", 0) > oidc.session_hours * 3600:
        raise SignInNeededError("Your session has ended. Sign in again.")
    user, groups = claims.get(oidc.user_claim), claims.get(oidc.groups_claim) or []
    if not isinstance(user, str) or not user:
        raise NotAllowedError(
            f"The sign-in gave no {oidc.user_claim}. Ask an admin to check access.oidc.user_claim."
        )
    if oidc.user_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise NotAllowedError(f"The address {user} is not verified. Verify it with your sign-in provider.")
    return user, [groups] if isinstance(groups, str) else [str(group) for group in groups]


def from_headers(proxy: ProxySettings, headers: Mapping[str, str]) -> tuple[str, list[str]]:
    """Anyone who can reach the port can send a user's name. Only the proxy knows the secret."""
    if proxy.secret is None:
        raise SettingsError("Sign-in through a proxy needs FEEDGATE_ACCESS__PROXY__SECRET.")
    sent, user = headers.get(proxy.secret_header, ""), headers.get(proxy.user_header, "").strip()
    if not (hmac.compare_digest(sent.encode(), proxy.secret.get_secret_value().encode()) and user):
        raise NotAllowedError(
            "This request did not come through the sign-in proxy. Use the dashboard's usual address."
        )
    return user, [group.strip() for group in headers.get(proxy.groups_header, "").split(",")]
