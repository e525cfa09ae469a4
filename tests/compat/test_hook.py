"""The import hook, on a made-up package."""

import runpy
import sys
from importlib import import_module

import pytest

from forgetd.compat import hook

FILES = {
    "__init__.py": "",
    "new/__init__.py": "",
    "new/whole.py": "RUN_AS = __name__\nif __name__ == '__main__':\n    print('ran')",
    "new/first.py": "A, _PRIVATE = 1, 0",
    "new/second.py": "B, BETTER_NAME = 2, 3",
    "kept.py": "C = 4",
    "folder/__pycache__/whole.pyc": "",
}


@pytest.fixture(autouse=True)
def _package(tmp_path, monkeypatch):
    for name, source in FILES.items():
        (path := tmp_path / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(hook, "MOVED", {"shop.whole": "shop.new.whole", "shop.folder.*": "shop.new.*"})
    halves = ("shop.new.first", "shop.new.second")
    monkeypatch.setattr(hook, "SPLIT", {"shop.gone.split": halves, "shop.kept": halves})
    monkeypatch.setattr(hook, "RENAMED", {"shop.kept:OLD_NAME": "shop.new.second:BETTER_NAME"})
    monkeypatch.setattr(sys, "meta_path", [hook.Finder(), *sys.meta_path])
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "shop"]:
        del sys.modules[name]


@pytest.mark.parametrize("old", ["shop.whole", "shop.folder.whole"])
def test_a_module_that_moved_is_the_same_object(old):
    module = import_module(old)
    assert module is import_module("shop.new.whole")
    assert module.RUN_AS == module.__spec__.name == "shop.new.whole"


def test_a_module_that_moved_still_runs_as_a_program(capsys):
    runpy.run_module("shop.whole", run_name="__main__")
    assert capsys.readouterr().out == "ran\n"


def test_a_split_module_has_the_public_names_of_its_parts():
    from shop.gone import split

    assert (split.A, split.B, hasattr(split, "_PRIVATE"), hasattr(split, "C")) == (1, 2, False, False)


def test_a_module_that_lost_names_still_gives_them_and_loads_nothing_until_then():
    from shop import kept

    assert (kept.C, "shop.new" in sys.modules) == (4, False)
    assert (kept.A, kept.OLD_NAME) == (1, 3)


@pytest.mark.parametrize("name", ["shop.never", "shop.gone.never", "shop.folder.never"])
def test_a_module_that_never_was_is_not_found(name):
    with pytest.raises(ModuleNotFoundError):
        import_module(name)
