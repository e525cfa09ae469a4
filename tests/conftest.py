import os
from functools import cache

import pytest
import torch
from hypothesis import settings as hypothesis_settings

from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.weights.language_model import load, silence_libraries
from tests.support import crowd, tiny
from tests.support.seaweed import running_seaweed
from tests.support.servers import running_postgres

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None
)
hypothesis_settings.load_profile("seeded")
silence_libraries()
torch.set_num_threads(1)  # The models are tiny: more threads only wait for each other.


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run tests/devices on this machine's GPUs")


def pytest_configure(config):
    if config.getoption("--gpu") and not torch.cuda.is_available():
        raise pytest.UsageError(f"--gpu needs a GPU, and torch {torch.__version__} sees none.")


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


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def annotator():
    """With the default NER and reference models, from the Hugging Face hub."""
    return Annotator(device="cpu")


@pytest.fixture(scope="session")
def model_root(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="session")
def taught(model_root):
    """The folder of a model of the given shape that has memorised `tiny.PEOPLE`."""
    folder_of = cache(lambda shape: tiny.save_taught(shape, model_root / shape))
    return lambda shape="gpt2": folder_of(shape)


@pytest.fixture(scope="session")
def crowded(model_root):
    """The folder of a model of the given shape that has memorised `crowd.PEOPLE` in two wordings."""
    folder_of = cache(lambda shape: crowd.save_taught(shape, model_root / f"crowd-{shape}"))
    return lambda shape="gpt2": folder_of(shape)


@pytest.fixture(scope="session")
def model(taught):
    """To read only: it is shared."""
    return load(taught(), "cpu")
