"""Who is looking, and at which deployment."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import streamlit as st

from feedgate.actions.workspace import Workspace, open_workspace
from feedgate.core.actor import Actor, Role
from feedgate.core.words import readable_age
from feedgate.ledger.refresher import Refresher
from feedgate.settings import Settings, load_settings
from feedgate.ui.identity import identify


class Desk(NamedTuple):
    """Unpacks to the first two arguments of every action."""

    workspace: Workspace
    actor: Actor

    @property
    def is_read_only(self) -> bool:
        return not self.actor.can(Role.STEWARD)

    def for_feed(self, feed: str) -> "Desk":
        """Read-only where the actor may only view this feed, so that its buttons are off."""
        can_act = self.actor.can(Role.STEWARD, feed)
        return self if can_act else Desk(self.workspace, replace(self.actor, role=Role.VIEWER))

    def local(self, moment: datetime | float) -> datetime:
        moment = moment if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)
        return moment.astimezone(self.workspace.settings.timezone)

    def when(self, moment: datetime | float) -> str:
        local = self.local(moment)
        return f"{local.day} {local:%b %Y, %H:%M %Z}"

    def age(self, moment: datetime | float) -> str:
        return readable_age(self.workspace.now() - self.local(moment))


@st.cache_resource(show_spinner=False)
def settings() -> Settings:
    return load_settings()


@st.cache_resource(show_spinner=False, on_release=lambda opened: opened[1].stop())
def open_deployment() -> tuple[Workspace, Refresher]:
    """One for the process, shared by every visitor. It draws nothing, so any thread may call it."""
    workspace = open_workspace(settings())
    return workspace, Refresher(workspace.ledger, workspace.index)


@st.cache_resource(show_spinner="Opening the store")
def deployment() -> tuple[Workspace, Refresher]:
    return open_deployment()


def current_desk() -> Desk:
    actor = identify(settings().access)  # First: a stranger learns nothing, not even that the store is down.
    return Desk(deployment()[0], actor)
