"""The store after 100 versions that each change what a guarded erasure changes, and after pruning.

The change is noise in place of training, which would take half an hour. The rest is a worker's own code.
"""

import tempfile
from pathlib import Path
from typing import Any

import torch
from fastapi.testclient import TestClient

from forgetd.api.app import create_app
from forgetd.settings import Settings
from forgetd.workflows.startup import open_service
from forgetd_worker.runtime.runner import Runner
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.projections import editable
from tests.support.deployment import KEY, register
from tests.support.publishing import publish_change

_VERSIONS = 100


def run(model: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings.model_validate({"data_dir": folder, "admin_key": KEY, "device": "cpu"})
        with open_service(settings) as service, TestClient(create_app(service)) as http:
            http.headers["Authorization"], runner = f"Bearer {KEY}", Runner(service)
            register(http, model)
            runner.run_next("benchmark")
            for _ in range(_VERSIONS):
                publish_change(http, runner, _add_noise)
            stored = _bytes_in(store := Path(service.store.objects.root))
            http.post("/v1/models/bot/versions/prune", json={"keep": 1}).raise_for_status()
            files = http.get(f"/v1/models/bot/versions/{_VERSIONS}").json()["files"]
            return {
                "versions": _VERSIONS,
                "model_bytes": sum(file["size"] for file in files),
                "stored_bytes": stored,
                "pruned_bytes": _bytes_in(store),
            }


def _add_noise(model: LanguageModel) -> None:
    for one in editable(model):
        one.matrix.add_(torch.randn_like(one.matrix), alpha=1e-4)


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
