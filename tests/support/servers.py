"""S3 servers on free loopback ports. Outside pytest, call `make_environment_safe()` first."""

import os
import socket
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.programs import find_minio, find_seaweedfs
from tests.support.waiting import wait_for


def free_ports(count):
    with ExitStack() as held:  # Held together, so that they differ.
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def s3_client(endpoint):
    import boto3
    from botocore.config import Config

    return boto3.client("s3", endpoint_url=endpoint, config=Config(retries={"total_max_attempts": 1}))


def new_bucket(endpoint):
    name = f"test-{uuid.uuid4().hex[:12]}"
    s3_client(endpoint).create_bucket(Bucket=name)
    return name


@contextmanager
def moto_server():
    """Yields the endpoint of a moto server, which ignores conditions on copies."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    finally:
        server.stop()


@contextmanager
def seaweedfs_server():
    """Yields the endpoint of a SeaweedFS that takes writes. It accepts only the environment's AWS keys."""
    weed = find_seaweedfs()
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with tempfile.TemporaryDirectory(prefix="seaweedfs-") as folder:
        log = Path(folder, "server.log")
        command = [
            *(weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"),
            *(f"-{name}={port}" for name, port in ports.items()),
            "-master.peers=none",  # Skips the wait for an election.
            *("-s3.port.iceberg=0", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"),
            # Each bucket takes several volumes of its own, which are empty files until written.
            *("-volume.max=5000", "-volume.minFreeSpace=100MiB", "-volume.preStopSeconds=0"),
        ]
        with log.open("wb") as output:
            server = subprocess.Popen(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)

        def ready():
            if server.poll() is not None:
                raise RuntimeError(f"SeaweedFS stopped:\n{log.read_text(errors='replace')[-2000:]}")
            return _takes_writes(endpoint)

        try:
            wait_for(ready, "SeaweedFS to take a write", interval=0.2)
            yield endpoint
        finally:
            server.kill()  # It lingers after SIGTERM.
            server.wait()
            for port in ports.values():
                for left_behind in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    left_behind.unlink()


@contextmanager
def minio_server():
    """Yields the endpoint of a MinIO, which ignores conditions on deletes."""
    [port] = free_ports(1)
    variables = {
        "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    with tempfile.TemporaryDirectory(prefix="minio-") as folder:
        command = [
            find_minio(),
            "server",
            "--quiet",
            f"--certs-dir={folder}/certs",
            f"--address=127.0.0.1:{port}",
        ]
        with subprocess.Popen([*command, f"{folder}/data"], env=os.environ | variables) as server:
            try:
                wait_for(
                    lambda: _takes_writes(f"http://127.0.0.1:{port}"), "MinIO to take a write", interval=0.2
                )
                yield f"http://127.0.0.1:{port}"
            finally:
                server.kill()


def _takes_writes(endpoint):
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        s3_client(endpoint).put_object(Bucket=new_bucket(endpoint), Key="ready", Body=b"ready")
    except (BotoCoreError, ClientError):
        return False
    return True
