"""Bodies past each limit, sent to an API whose memory is capped."""

import json
import re
import resource
import zipfile
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import openpyxl
import psutil

from benchmarks.speed.stack import timed
from tests.support.deployment import Deployment, register
from tests.support.servers import running_redis

_FULL, _CAP = 32 * 2**20 - 100, 512 * 2**20
_JSON, _FILE = "/v1/forget-requests", "/v1/forget-requests/import?model=bot"


def measure(folder: Path, _source: Path) -> dict[str, Any]:
    with running_redis() as broker, Deployment(folder, broker_url=broker) as stack:
        api, seen = psutil.Process(stack.serve().pid), {}
        api.rlimit(resource.RLIMIT_DATA, (_CAP, _CAP))
        register(stack.http, "somebody/some-model")
        for name, (path, body) in _bodies().items():
            headers = {"Content-Type": "application/json"} if path == _JSON else {}
            Path(f"/proc/{api.pid}/clear_refs").write_text("5")  # The peak starts anew.
            seconds, answer = timed(partial(stack.http.post, path, content=body, headers=headers))
            peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{api.pid}/status").read_text())[0]
            seen[name] = [answer.status_code, answer.json().get("code"), seconds, int(peak) * 1024 / 1e6]
        return {"status, code, seconds, peak megabytes": seen}


def _bodies() -> dict[str, tuple[str, bytes]]:
    def request(samples: object) -> tuple[str, bytes]:
        return _JSON, json.dumps({"model": "bot", "samples": samples}, separators=(",", ":")).encode()

    return {
        "the largest that is accepted": request(["word " * 660] * 10_000),
        "a body of 256 MiB": (_JSON, b" " * 2**28),
        "32 MiB of nesting": (_JSON, b"[" * _FULL),
        "32 MiB of empty objects": request([{}] * (_FULL // 3)),
        "32 MiB in one text": request(["x" * _FULL]),
        "400,000 samples": request(["x"] * 400_000),
        "400,000 faulty samples": request([0] * 400_000),
        "32 MiB of one-letter lines": (_FILE, b"x\n" * (_FULL // 2)),
        "32 MiB of commas": (f"{_FILE}&format=csv", b"text\n" + b"," * _FULL),
        "32 MiB of JSON Lines": (f"{_FILE}&format=jsonl", b'{"text":"x"}\n' * (_FULL // 13)),
        "a workbook that unpacks to 1 GiB": (_FILE, _inflating_workbook()),
    }


def _inflating_workbook() -> bytes:
    openpyxl.Workbook().save(plain := BytesIO())
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(made := BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            with new.open(name, "w") as part:
                part.write(old.read(name))
                for _ in range(1024 * name.endswith("sheet1.xml")):
                    part.write(b" " * 2**20)
    return made.getvalue()
