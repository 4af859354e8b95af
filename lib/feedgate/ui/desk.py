"""Who is looking, and at which deployment."""

import ipaddress
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import streamlit as st

from feedgate.actions.workspace import Workspace, open_workspace
from feedgate.core.actor import Actor, Role, local_user
from feedgate.core.errors import NotAllowedError
from feedgate.core.words import readable_age
from feedgate.ledger.refresher import Refresher
from feedgate.settings import load_settings


class Desk(NamedTuple):
    """Unpacks to the first two arguments of every action."""

    workspace: Workspace
    actor: Actor

    @property
    def is_read_only(self) -> bool:
        return not self.actor.can(Role.STEWARD)

    def local(self, moment: datetime | float) -> datetime:
        moment = moment if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)
        return moment.astimezone(self.workspace.settings.timezone)

    def when(self, moment: datetime | float) -> str:
        local = self.local(moment)
        return f"{local.day} {local:%b %Y, %H:%M %Z}"

    def age(self, moment: datetime | float) -> str:
        return readable_age(self.workspace.now() - self.local(moment))


def current_actor() -> Actor:
    """Asked on every draw: Streamlit can run a page, a dialog or a fragment without the entry point."""
    address = st.get_option("server.address")
    with suppress(ValueError):
        if address == "localhost" or ipaddress.ip_address(address).is_loopback:
            return local_user()
    raise NotAllowedError(
        "The dashboard has no sign-in, so it only serves this machine. Start it with feedgate dashboard, "
        "or set server.address to 127.0.0.1."
    )


@st.cache_resource(show_spinner="Opening the store", on_release=lambda opened: opened[1].stop())
def deployment() -> tuple[Workspace, Refresher]:
    """One for the process, shared by every visitor."""
    workspace = open_workspace(load_settings())
    return workspace, Refresher(workspace.ledger, workspace.index)


def current_desk() -> Desk:
    actor = current_actor()
    return Desk(deployment()[0], actor)
