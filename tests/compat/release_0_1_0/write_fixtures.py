"""Writes `data.tar.xz` and `names.txt` beside itself. Run it from a checkout of 14695b2, with its Python:

PYTHONPATH=. .venv/bin/python PATH/TO/write_fixtures.py
"""

import ast
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import torch
from fastapi.testclient import TestClient

import forgetd
from forgetd.api.app import create_app
from forgetd.service import open_service
from forgetd.settings import Settings
from forgetd_worker.runtime.runner import Runner
from tests.support import crowd, tiny

HERE = Path(__file__).parent


def write_names():
    """A line for each module, and for each public name that it defines, with a function's parameters."""
    root, lines = Path(forgetd.__file__).parent, []
    for path in sorted(root.rglob("*.py")):
        module = ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
        names = [name for node in ast.parse(path.read_text()).body for name in defined_by(node)]
        lines += [module, *(f"{module}:{name}" for name in names if not name.startswith("_"))]
    (HERE / "names.txt").write_text("\n".join(lines) + "\n")


def defined_by(node):
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return [f"{node.name}({parameters(node)})"]
    if isinstance(node, ast.ClassDef):
        methods = [method for method in node.body if isinstance(method, ast.FunctionDef)]
        plain = [method for method in methods if not method.decorator_list]
        public = [method for method in plain if method.name == "__init__" or method.name[0] != "_"]
        return [node.name, *(f"{node.name}.{method.name}({parameters(method)})" for method in public)]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return [part.id for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)]
    return []


def parameters(function):
    """Without types, and with None for each default."""
    given, none = function.args, ast.Constant(None)
    for part in ast.walk(given):
        if isinstance(part, ast.arg):
            part.annotation = None
    given.defaults = [none] * len(given.defaults)
    given.kw_defaults = [default and none for default in given.kw_defaults]
    return ast.unparse(given)


def write_data(folder):
    """Version 1 has forgotten Mira Vale, and a request about Otto Fisk is held for review."""
    source = tiny.save_taught("gpt2", folder / "model", steps=500, records=crowd.records(), n_embd=32)
    settings = Settings(data_dir=folder / "data", model_roots=[folder], device="cpu")
    with open_service(settings) as service, TestClient(create_app(service)) as http:
        http.headers["Authorization"] = f"Bearer {settings.admin_key_path.read_text().strip()}"
        runner, texts = Runner(service), tiny.general_texts(24, seed=1000)
        for path, body in (
            ("models", {"name": "bot", "source": str(source), "general_texts": texts}),
            ("forget-requests", {"model": "bot", "samples": [crowd.sample("Mira Vale")]}),
            ("forget-requests", {"model": "bot", "samples": [crowd.sample("Otto Fisk")], "review": True}),
        ):
            http.post(f"/v1/{path}", json=body).raise_for_status()
            runner.run_next("worker")
        held, done = http.get("/v1/forget-requests").json()["items"]
        assert (held["status"], done["outcome"]) == ("awaiting_review", "unlearned"), (held, done)
        report = http.get(f"/v1/forget-requests/{done['id']}/report?format=dsse")
        (folder / "report.dsse.json").write_bytes(report.content)
        (folder / "forgetd.pem").write_text(http.get("/v1/signing-key").text)
    with closing(sqlite3.connect(folder / "data/forgetd.sqlite3")) as database:
        database.executescript("UPDATE models SET source = '/models/bot'; VACUUM")
    with tarfile.open(HERE / "data.tar.xz", "w:xz") as archive:
        for name in ("data", "report.dsse.json", "forgetd.pem"):
            archive.add(folder / name, name, filter=without_owner_or_scratch)


def without_owner_or_scratch(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if member.name == "data/scratch" else member


if __name__ == "__main__":
    torch.set_num_threads(1)
    write_names()
    with tempfile.TemporaryDirectory() as scratch:
        write_data(Path(scratch))
