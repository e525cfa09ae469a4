import fcntl
import gc
import os

import pytest
import torch
from hypothesis import settings as hypothesis_settings

from forgetd_worker.searching import Searcher
from forgetd_worker.weights.language_model import load, silence_libraries
from tests.support import chatty, crowd, tiny
from tests.support.bench import ANNOTATOR
from tests.support.deployment import HOOKS
from tests.support.seaweed import running_seaweed
from tests.support.servers import running_postgres
from tests.support.thorough import slow_variants

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None
)
hypothesis_settings.load_profile("seeded")
silence_libraries()
torch.set_num_threads(1)  # The models are tiny: more threads only wait for each other.
gc.set_threshold(100_000, 20, 100)  # As in tests/support/hooks.


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run tests/devices on this machine's GPUs")
    parser.addoption("--thorough", action="store_true", help="also run what would take CI past 15 minutes")


def pytest_configure(config):
    if config.getoption("--gpu") and not torch.cuda.is_available():
        raise pytest.UsageError(f"--gpu needs a GPU, and torch {torch.__version__} sees none.")


@pytest.hookimpl(tryfirst=True)  # xdist reads the marks in a hook of the same name.
def pytest_collection_modifyitems(config, items):
    """The tests of a file run in one process and share its fixtures, unless they name another group."""
    if not (config.getoption("--thorough") or config.getoption("--gpu")):
        config.hook.pytest_deselected(items=(slow := slow_variants(items)))
        items[:] = [item for item in items if item not in slow]
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))


def pytest_collection_finish():
    gc.freeze()  # Or each full collection, as after running out of memory, walks every library.


@pytest.fixture(scope="session", autouse=True)
def _hooks_in_every_child():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(HOOKS), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def seaweed():
    with running_seaweed() as server:
        yield server


@pytest.fixture
def bucket(seaweed, monkeypatch):
    """The URL of an empty store, which this process and its children can reach."""
    for name, value in seaweed.environment.items():
        monkeypatch.setenv(name, value)
    return seaweed.new_store()


@pytest.fixture(autouse=True)
def _no_settings_of_the_developer(monkeypatch):
    for name in [name for name in os.environ if name.startswith("FORGETD_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def no_search_beside_samples(monkeypatch):
    """On a tiny model it takes most of an erasure's time. `test_by_name` and `test_facts` have it."""
    first = Searcher.first

    def only_for_a_person(searcher, marked, progress):
        return first(searcher, marked, progress) if marked.request.scope == "person" else marked

    monkeypatch.setattr(Searcher, "first", only_for_a_person)


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def annotator():
    """With the default models, from the Hugging Face hub."""
    return ANNOTATOR


@pytest.fixture(scope="session")
def model_root(tmp_path_factory):
    """One for the whole run: xdist gives each of its workers a temporary folder inside the run's."""
    own = tmp_path_factory.getbasetemp()
    (root := (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "models").mkdir(exist_ok=True)
    return root


def taught_once(teach, shape, folder):
    """By whichever test process asks first."""
    with folder.with_suffix(".lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not folder.exists():
            teach(shape, folder.with_suffix(".draft")).rename(folder)
    return folder


@pytest.fixture(scope="session")
def taught(model_root):
    """The folder of a model of the given shape that has memorised `tiny.PEOPLE`."""
    return lambda shape="gpt2": taught_once(tiny.save_taught, shape, model_root / shape)


@pytest.fixture(scope="session")
def crowded(model_root):
    """The folder of a model of the given shape that has memorised `crowd.PEOPLE` in two wordings."""
    return lambda shape="gpt2": taught_once(crowd.save_taught, shape, model_root / f"crowd-{shape}")


@pytest.fixture(scope="session")
def chatting(model_root):
    """The folder of a chat model that has memorised `chatty.PEOPLE`."""
    return taught_once(chatty.save_taught, "gpt2", model_root / "chatty")


@pytest.fixture(scope="session")
def model(taught):
    """To read only: it is shared."""
    return load(taught(), "cpu")
