"""vLLM and llama.cpp, started as docs/serving.md says."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.deployment import kill_tree


def vllm(model: Path, port: int, adapter: Path | None = None, rank: int = 0) -> AbstractContextManager[None]:
    """It answers as `bot`. The CPU package's `vllm serve` fails on the package's own name."""
    command = [_python(), "-m", "vllm.entrypoints.openai.api_server", "--model", str(model)]
    command += ["--max-model-len", "512", "--enforce-eager", "--dtype", "bfloat16"]
    command += ["--served-model-name", "base" if adapter else "bot"]
    if adapter:
        command += ["--enable-lora", "--max-lora-rank", str(rank), "--lora-modules", f"bot={adapter}"]
    return _running(command, port, model.parent, {"VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_NO_USAGE_STATS": "1"})


def llama_cpp(model: Path, port: int) -> AbstractContextManager[None]:
    """As a 4-bit GGUF. The converter needs torch, which vLLM's Python has."""
    whole, small = model.with_suffix(".gguf"), model.with_suffix(".q4.gguf")
    subprocess.run([_python(), _program("convert_hf_to_gguf.py"), model, "--outfile", whole], check=True)
    subprocess.run(["llama-quantize", whole, small, "Q4_K_M"], check=True, capture_output=True)
    return _running(["llama-server", "--model", str(small), "--jinja"], port, model.parent, {})


def free_port() -> int:
    """llama.cpp cannot bind one that a connection has just left."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _python() -> str:
    return str(Path(_program("vllm")).with_name("python"))


def _program(name: str) -> str:
    return shutil.which(name) or sys.exit(f"{name} is not on the PATH. `make check-servers` installs it.")


@contextmanager
def _running(command: Sequence[str], port: int, folder: Path, settings: Mapping[str, str]) -> Iterator[None]:
    with (log := folder / "server.log").open("w") as out:
        address, environment = ["--host", "127.0.0.1", "--port", str(port)], {**os.environ, **settings}
        process = subprocess.Popen([*command, *address], stdout=out, stderr=out, env=environment)
    try:
        while not _is_up(port):
            if process.poll() is not None:
                sys.exit(f"A server did not start. See {log}")
            time.sleep(1)
        yield
    finally:
        kill_tree(process)


def _is_up(port: int) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    return False
