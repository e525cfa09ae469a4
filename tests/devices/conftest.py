"""These tests run on pretended devices, or with `--gpu` on real ones. They need no network."""

import pytest
import torch

from tests.support.pretend import PretendDevices


@pytest.fixture
def on_devices(request):
    """Call `work` with a FORGETD_DEVICE setting of so many devices."""

    def run(count, work):
        if not request.config.getoption("--gpu"):
            with PretendDevices():
                return work(",".join(f"cpu:{index}" for index in range(count)))
        if torch.cuda.device_count() < count:
            pytest.skip(f"This needs {count} GPUs.")
        return work(",".join(f"cuda:{index}" for index in range(count)))

    return run
