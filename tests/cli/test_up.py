import os
import pty
import signal
import socket
import stat
import subprocess
from contextlib import suppress

import psutil
import pytest
import requests

from feedgate.cli.launcher.dashboard import dashboard_answers
from feedgate.store import layout
from tests.support.deliveries import deliver, wait_until_in
from tests.support.product import FEEDGATE, family, is_alive, running_product
from tests.support.servers import free_ports
from tests.support.waiting import wait_for


def listeners(processes):
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # Tasks come and go.
            found |= {tuple(each.laddr) for each in process.net_connections() if each.status == "LISTEN"}
    return found


def refusal(*arguments, cwd=None):
    result = subprocess.run([*FEEDGATE, *arguments], capture_output=True, text=True, timeout=60, cwd=cwd)
    assert result.returncode == 2
    [sentence] = result.stderr.splitlines()
    return sentence


def test_only_the_dashboard_and_airflow_listen_and_only_on_loopback(product):
    expected = {("127.0.0.1", product.port), ("127.0.0.1", product.airflow_port)}
    assert listeners(family(product.process)) == expected


def test_airflows_secrets_are_for_the_owner_alone(product):
    folder = product.home / "airflow"
    modes = [stat.S_IMODE((folder / name).stat().st_mode) for name in (".", "passwords.json", "keys.json")]
    assert modes == [0o700, 0o600, 0o600]
    logs = "".join(log.read_text() for log in (product.home / "logs").iterdir())
    assert product.airflow.password.get_secret_value() not in product.output + logs


def test_a_second_start_on_one_home_points_to_the_first(product):
    sentence = refusal("up", f"--port={free_ports(1)[0]}", cwd=product.home.parent)
    assert f"already running from {product.home}, at {product.dashboard_url}" in sentence
    assert dashboard_answers(product.port)


@pytest.mark.parametrize(
    ("command", "option"), [("up", "--port"), ("up", "--airflow-port"), ("dashboard", "--port")]
)
def test_a_busy_port_is_named_with_its_option(command, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        sentence = refusal(command, f"--port={free_ports(1)[0]}", f"{option}={port}")
    assert sentence == f"Port {port} is in use by another program. Choose another with {option}."


def test_one_port_for_both_is_refused():
    [port] = free_ports(1)
    assert "need a port each" in refusal("up", f"--port={port}", f"--airflow-port={port}")


def test_a_home_that_cannot_be_made_is_said(tmp_path):
    (tmp_path / ".feedgate").write_text("a file")
    assert "FEEDGATE_HOME" in refusal("up")


def test_a_missing_bucket_is_one_sentence_and_leaves_nothing_running(moto_s3, monkeypatch):
    monkeypatch.setenv("FEEDGATE_S3__ENDPOINT_URL", moto_s3)
    [port] = free_ports(1)
    assert "no-such-bucket" in refusal("up", "--no-airflow", f"--port={port}", "--store=s3://no-such-bucket")
    assert not dashboard_answers(port)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_every_process_even_while_airflow_starts(tmp_path, number):
    with running_product(tmp_path, until="Airflow    starting") as product:
        assert dashboard_answers(product.port)
        processes = family(product.process)
        product.process.send_signal(number)
        assert product.process.wait(60) == 0
        assert len(processes) >= 3
        assert not any(map(is_alive, processes))
        assert "Traceback" not in product.output


def test_closing_the_terminal_stops_every_process():
    [port], (terminal, inside) = free_ports(1), pty.openpty()
    process = subprocess.Popen(
        [*FEEDGATE, "up", "--no-airflow", f"--port={port}"],
        preexec_fn=lambda: os.login_tty(inside),
        env={**os.environ, "BROWSER": "true"},
    )
    try:
        os.close(inside)
        wait_for(lambda: dashboard_answers(port), "the dashboard")
        processes = family(process)
        os.close(terminal)
        assert process.wait(60) == 0
        assert not any(map(is_alive, processes))
    finally:
        process.kill()


def test_no_airflow_outranks_the_settings_file_and_watches_in_process(tmp_path):
    (tmp_path / "feedgate.toml").write_text('[airflow]\nurl = "http://127.0.0.1:1"\n')
    with running_product(tmp_path, "drop", "--no-airflow") as product:
        deliver(product.workspace, "crm_orders_20260115.csv")
        assert wait_until_in(product.workspace, "processed", "crm_orders_20260115.csv").last.by.run is None
        dashboard = family(product.process)[-1].environ()
    assert dashboard["FEEDGATE_STORE"] == str(tmp_path / "drop")
    assert dashboard["FEEDGATE_AIRFLOW__ENABLED"] == "False"
    assert not (product.home / "airflow").exists()


def test_demo_fills_an_empty_store_and_leaves_any_other_alone(tmp_path):
    with running_product(tmp_path, None, "--demo", "--no-airflow") as product:
        assert len(product.workspace.ledger.feeds()) > 1
    with running_product(tmp_path, None, "--demo", "--no-airflow") as product:
        assert "Sample     ready" in product.output

    theirs = tmp_path / "theirs" / "processed" / "kept.csv"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("a\n1\n")
    with running_product(tmp_path, tmp_path / "theirs", "--demo", "--no-airflow") as product:
        assert "the store has other data" in product.output
    written = {path for path in (tmp_path / "theirs").rglob("*") if path.is_file()}
    assert written - {tmp_path / "theirs" / key for key in layout.IDLE_NOTES} == {theirs}


def test_the_dashboard_alone_stays_on_loopback_whatever_streamlit_is_told(monkeypatch):
    monkeypatch.setenv("STREAMLIT_SERVER_ADDRESS", "127.0.0.2")
    [port] = free_ports(1)
    with subprocess.Popen([*FEEDGATE, "dashboard", f"--port={port}"], stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: dashboard_answers(port), "the dashboard")
            assert listeners(family(process)) == {("127.0.0.1", port)}
            assert requests.get(f"http://127.0.0.1:{port}", timeout=30).ok
        finally:
            process.terminate()


def test_the_dashboard_opens_its_store_before_anyone_visits(tmp_path):
    [port] = free_ports(1)
    command = [*FEEDGATE, "dashboard", f"--port={port}", f"--store={tmp_path / 'new'}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for((tmp_path / "new" / "incoming").is_dir, "the store to be opened")
        finally:
            process.terminate()
