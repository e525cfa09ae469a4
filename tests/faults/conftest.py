"""The tests of a mode share one stack, because starting its processes costs more than using them.

Each test has models of its own, and can run alone. `test_faults` is last: it ends by spoiling the database.
"""

import pytest

from tests.faults.canary import RAW
from tests.faults.stack import MODES, Stack
from tests.support.chat_server import chat_server


@pytest.fixture(
    scope="package", params=[pytest.param(one, marks=pytest.mark.xdist_group(one)) for one in MODES]
)
def mode(request):
    return request.param


@pytest.fixture(scope="package")
def stack(tmp_path_factory, model_root, mode):
    """It has a temporary folder of its own, and the deployment `prod`, which leaks."""
    folder = tmp_path_factory.mktemp(mode)
    (temporary := folder / "temporary").mkdir()
    with chat_server(lambda _: (200, {}, {"choices": [{"text": f"{RAW} 555-0142"}]})) as (leaking, _):
        prod = {"url": leaking, "model": "m", "api": "completions"}
        settings = {f"deployments__prod__{name}": value for name, value in prod.items()}
        with Stack(folder, model_root, mode, webhook_networks="127.0.0.1/32", **settings) as made:
            made.deployment.environment["TMPDIR"] = str(temporary)
            yield made
