import pytest

from tests.support.deployment import Deployment


@pytest.fixture
def deploy(tmp_path, model_root, monkeypatch):
    """A deployment of real processes, with settings that suit the tiny models."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    defaults = {"model_roots": model_root, "baselines__learning_rate": 3e-4}
    return lambda **settings: Deployment(tmp_path, **defaults | settings)
