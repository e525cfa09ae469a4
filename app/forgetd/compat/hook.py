"""The import hook that serves the tables. It imports a new module only when an old path is asked for."""

import pkgutil
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType

from forgetd.compat import app, worker

MOVED, SPLIT, RENAMED = app.MOVED | worker.MOVED, app.SPLIT | worker.SPLIT, app.RENAMED | worker.RENAMED


class Finder(MetaPathFinder):
    def __init__(self) -> None:
        self._lost_names = {*SPLIT, *(old.partition(":")[0] for old in RENAMED)}
        paths = [old.split(".") for old in (*MOVED, *self._lost_names)]
        self._folders = {".".join(parts[:depth]) for parts in paths for depth in range(2, len(parts))}

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name not in self._lost_names and name not in self._folders:
            return ModuleSpec(name, _Moved()) if new_path(name) else None
        real = PathFinder.find_spec(name, path)
        if not (real and real.origin):  # A folder that holds only a stale __pycache__ has no origin.
            return ModuleSpec(name, _Gone(), is_package=name in self._folders)
        if name in self._lost_names:
            real.loader = _StillThere(name, real.origin)
        return real


class _Moved(Loader):
    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(str(new_path(module.__name__)))

    def get_code(self, name: str) -> CodeType:
        """For `python -m`."""
        run = f"import runpy; runpy.run_module({new_path(name)!r}, run_name='__main__', alter_sys=True)"
        return compile(run, name, "exec")


class _Gone(Loader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_look_up, module.__name__)


class _StillThere(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _Gone().exec_module(module)


def new_path(old: str) -> str | None:
    folder, _, name = old.rpartition(".")
    if old not in MOVED and (moved := MOVED.get(f"{folder}.*")):
        return moved.replace("*", name)
    return MOVED.get(old)


def _look_up(old: str, name: str) -> object:
    if renamed := RENAMED.get(f"{old}:{name}"):
        return pkgutil.resolve_name(renamed)
    for new in () if name.startswith("_") else SPLIT.get(old, ()):
        if name in (names := vars(import_module(new))):
            return names[name]
    raise AttributeError(f"module {old!r} has no attribute {name!r}")
