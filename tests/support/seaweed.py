"""A real S3 server on loopback, in a temporary folder."""

import json
import secrets
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import s3fs

from tests.support.servers import eventually, free_port, program

_KEY, _SECRET, _BUCKET = "forgetd-test", "forgetd-test-secret", "models"
_NO_INSTALLER = 3


class Seaweed:
    def __init__(self, port):
        self._port = port
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
        }

    def new_store(self):
        return f"s3://{_BUCKET}/test-{secrets.token_hex(6)}"

    def takes_objects(self):
        socket.create_connection(("127.0.0.1", self._port)).close()  # Far cheaper than a client that fails.
        files = s3fs.S3FileSystem(
            key=_KEY,
            secret=_SECRET,
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            skip_instance_cache=True,
        )
        if not files.exists(_BUCKET):
            files.mkdir(_BUCKET)
        files.pipe(f"{_BUCKET}/ready", b"ready" * 1000)
        return True


@contextmanager
def running_seaweed():
    try:
        weed = program("weed", "install-seaweedfs.sh")
    except subprocess.CalledProcessError as error:
        if error.returncode == _NO_INSTALLER:
            pytest.skip("The S3 tests need `weed`, or micromamba to install it with.")
        raise
    identity = {
        "name": "test",
        "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}],
        "actions": ["Admin"],
    }
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    with tempfile.TemporaryDirectory(prefix="forgetd-seaweed-") as folder:
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [
            weed,
            "server",
            f"-dir={folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3",
            "-s3.config=s3.json",
        ]
        command += [
            "-s3.port.iceberg=0",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=64",
        ]
        command += ["-master.raftHashicorp", *(f"-{name}={port}" for name, port in ports.items())]
        with subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            try:
                server = Seaweed(ports["s3.port"])
                eventually(lambda: process.poll() is not None or server.takes_objects(), ignoring=Exception)
                assert process.poll() is None, "SeaweedFS did not start"
                yield server
            finally:
                process.kill()
