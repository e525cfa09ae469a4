from functools import partial

import pytest

from tests.support.deployment import tiny_deployment


@pytest.fixture
def deploy(tmp_path, model_root):
    """A deployment of real processes."""
    return partial(tiny_deployment, tmp_path, model_root)
