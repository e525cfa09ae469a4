"""What 0.1.0 defined still imports from where it was, and no code of ours relies on that."""

import ast
import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

import pytest

from forgetd.compat import hook

ROOT = Path(__file__).parents[2]
RELEASED = (Path(__file__).parent / "release_0_1_0/names.txt").read_text().splitlines()
MODULES = [line for line in RELEASED if ":" not in line]
# Steps inside the file reader that are gone or take other arguments. `forgetd.files.samples` is its door.
GIVEN_UP = {
    "forgetd.files.decoding": {"declared_encoding", "with_line_feeds"},
    "forgetd.files.delimited": {"Record", "Layout", "find_layout", "delimited_samples"},
    "forgetd.files.headers": {"AnyRow", "doubtful_header"},
}
LOST_NAMES = {*hook.SPLIT, *(old.partition(":")[0] for old in hook.RENAMED)}


@pytest.mark.parametrize("module", MODULES)
def test_a_released_module_keeps_its_names_and_signatures(module):
    import_module(module)
    lines = [line for line in RELEASED if line.startswith(f"{module}:")]
    broken = {line.partition("(")[0].partition(":")[2] for line in lines if not still_works(line)}
    assert broken == GIVEN_UP.get(module, set())


def still_works(line):
    name, is_function, parameters = line.partition("(")
    try:
        found = pkgutil.resolve_name(name)
    except AttributeError:
        return False
    return not is_function or takes_the_calls_of(eval(f"lambda {parameters[:-1]}: 0"), found)


def takes_the_calls_of(old, new):
    """The old parameters keep their names and places, and a call may leave out what it could."""
    old, new = inspect.signature(old), inspect.signature(new)
    named = [given for given in old.parameters.values() if given.kind != given.VAR_KEYWORD]
    by_place = [given.name for given in named if given.kind != given.KEYWORD_ONLY]
    named = [given for given in named if given.kind != given.VAR_POSITIONAL]
    try:
        new.bind(**{given.name: None for given in named})
        new.bind(**{given.name: None for given in named if given.default is given.empty})
    except TypeError:
        return False
    return list(new.parameters)[: len(by_place)] == by_place


def test_every_entry_of_the_tables_leads_somewhere():
    for new in (*hook.MOVED.values(), *(new for parts in hook.SPLIT.values() for new in parts)):
        import_module(new.removesuffix(".*"))
    for old, new in hook.RENAMED.items():
        assert pkgutil.resolve_name(old) is pkgutil.resolve_name(new)


def test_no_code_of_ours_uses_an_old_path():
    folders = ("app", "worker", "migrations", "benchmarks", "tests")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    uses = [
        f"{path.relative_to(ROOT)}: {dotted}"
        for path in files
        if "compat" not in path.relative_to(ROOT).parts
        for dotted in paths_used(ast.parse(path.read_text()))
        if is_forwarded(dotted)
    ]
    assert not uses


def test_an_old_path_is_told_from_a_new_one():
    source = (
        "from forgetd.jobs import transitions\nimport forgetd.health\ntransitions.claim, transitions.Claim"
    )
    old = set(filter(is_forwarded, paths_used(ast.parse(source))))
    assert old == {"forgetd.health", "forgetd.jobs.transitions.claim"}


def paths_used(tree):
    """Imports, attributes of what was imported, and strings such as the targets of `monkeypatch`."""
    nodes, imported = list(ast.walk(tree)), {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            imported |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
    yield from imported.values()
    for node in nodes:
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in imported:
            yield f"{imported[node.value.id]}.{node.attr}"


def is_forwarded(dotted):
    parts = dotted.split(".")
    for depth in range(2, len(parts) + 1):
        module, name = ".".join(parts[:depth]), parts[depth : depth + 1]
        if hook.new_path(module):
            return True
        if module in LOST_NAMES:
            loaded = import_module(module)
            is_lent = name and name[0] not in vars(loaded) and hasattr(loaded, name[0])
            if is_lent or not hasattr(loaded, "__file__"):
                return True
    return False
