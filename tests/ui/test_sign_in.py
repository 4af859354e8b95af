"""Sign-in, in Chromium: against an OpenID Connect provider on loopback, and behind a proxy's headers."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from feedgate.cli.launcher.dashboard import dashboard_answers, dashboard_command
from feedgate.cli.launcher.machine import answers
from feedgate.core.access import OidcSettings
from feedgate.core.errors import NotAllowedError, SettingsError
from feedgate.settings import Settings
from feedgate.ui.identity import SignInNeededError, from_claims
from tests.support.dashboard import press, see, visit
from tests.support.product import FEEDGATE
from tests.support.proxy import proxy_to
from tests.support.servers import free_ports
from tests.support.waiting import wait_for

GRANTS = [
    {"role": "viewer", "users": ["viewer@example.com"]},
    {"role": "steward", "groups": ["crm"], "feeds": ["crm.*"]},
]


@contextmanager
def dashboard(desk, port, **access):
    variables = {
        f"FEEDGATE_ACCESS__{name.upper()}": value
        for name, value in {"grants": json.dumps(GRANTS), **access}.items()
    }
    command = [*FEEDGATE, "dashboard", f"--port={port}", f"--store={desk.workspace.settings.store}"]
    with subprocess.Popen(command, env=os.environ | variables) as process:
        try:
            wait_for(lambda: dashboard_answers(port), "the dashboard")
            yield SimpleNamespace(dashboard_url=f"http://127.0.0.1:{port}")
        finally:
            process.kill()


@pytest.fixture
def held(desk):
    desk.deliver("erp_stock.csv", "part,count\nP1,4\nP2")
    return desk.daily(1, "sku,qty\nK1,4\nK2")


@contextmanager
def oidc_provider(program, dashboard_port):
    """Yields the settings that lead to it."""
    (node, library), [port] = program, free_ports(1)
    script = Path(__file__).parents[1] / "support" / "oidc_provider.mjs"
    with subprocess.Popen(
        [node, script, library, str(port), f"http://127.0.0.1:{dashboard_port}/oauth2callback"]
    ) as server:
        try:
            wait_for(lambda: answers(port, "/.well-known/openid-configuration"), "the provider")
            yield {
                "oidc__metadata_url": f"http://127.0.0.1:{port}/.well-known/openid-configuration",
                "oidc__client_id": "feedgate",
                "oidc__client_secret": "secret",
                "oidc__cookie_secret": "c" * 32,
            }
        finally:
            server.kill()


def test_a_deep_link_as_a_fresh_processs_first_request_shows_nothing_before_sign_in(
    desk, held, page, oidc_program, tmp_path
):
    [port] = free_ports(1)
    with oidc_provider(oidc_program, port) as oidc, dashboard(desk, port, sign_in="oidc", **oidc) as served:
        visit(page, served, "files", file=held.id)
        see(page, "Sign in to see the feeds")
        assert "crm" not in page.inner_text("body")
        assert (tmp_path / ".feedgate" / "sign-in.toml").stat().st_mode & 0o777 == 0o600

        press(page, "Sign in")
        page.locator("[name=login]").fill("steward1")
        page.locator("[name=password]").fill("any")
        press(page, "Sign-in")
        press(page, "Continue")
        see(page, "All files")
        assert page.url.endswith(f"/files?file={held.id}")
        wait_for(lambda: "feedgate_link" not in page.evaluate("document.cookie"), "the link to be dropped")
        visit(page, served)
        see(page, "crm.orders · crm_orders_20260101.csv")
        assert "erp" not in page.inner_text("body")
        press(page, "Write to partner")
        press(page, "Reject and wait on partner")
        see(page, "Waiting on partner (1)")
        assert desk.state().decisions[-1].by.actor == "steward1@example.com"
        visit(page, served, "feeds", feed="erp.stock")
        see(page, "Your role does not cover that feed")


def test_a_proxys_user_counts_only_with_its_secret(desk, held, page):
    with dashboard(desk, *free_ports(1), sign_in="proxy", proxy__secret="shared") as served:
        for secret, words in (
            ("guess", "did not come through the sign-in proxy"),
            ("shared", "Cut-off file"),
        ):
            headers = {"X-Forwarded-Email": "viewer@example.com", "X-Feedgate-Secret": secret}
            with proxy_to(served.dashboard_url, headers) as url:
                visit(page, SimpleNamespace(dashboard_url=url), "files", file=held.id)
                see(page, words)
                assert ("crm_orders" in page.inner_text("body")) == (secret == "shared")
                if secret == "shared":
                    expect(page.get_by_role("button", name="Reprocess")).to_be_disabled()


@pytest.mark.parametrize(
    ("claims", "error"),
    [
        ({"is_logged_in": False}, SignInNeededError),
        ({"iat": time.time() - 13 * 3600}, SignInNeededError),
        ({"email_verified": False}, NotAllowedError),
        ({"email": None}, NotAllowedError),
    ],
)
def test_an_old_or_doubtful_sign_in_is_refused(claims, error):
    good = {"is_logged_in": True, "iat": time.time(), "email": "a@example.com", "groups": "crm"}
    assert from_claims(OidcSettings(), good) == ("a@example.com", ["crm"])
    with pytest.raises(error):
        from_claims(OidcSettings(), good | claims)


def test_the_command_refuses_another_address_without_sign_in():
    with pytest.raises(SettingsError, match="only with sign-in"):
        dashboard_command(Settings(), 8501, "0.0.0.0")
