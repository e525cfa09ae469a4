"""What libraries say about an error is not logged, because it may quote a sample."""

import json
import subprocess
import sys

SCRIPT = """
import logging, warnings
from forgetd.logs import configure_logging

configure_logging()
secret = "Mira" + " Vale"
warnings.warn(secret)
try:
    raise KeyError(secret)
except KeyError as error:
    logging.getLogger("celery.app.trace").error(f"Task raised {error!r}", exc_info=True)
    raise
"""


def test_warnings_and_errors_are_logged_by_kind_and_place_alone():
    logged = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True).stderr
    assert [(line["event"], line.get("error")) for line in map(json.loads, logged.splitlines())] == [
        ("UserWarning", None),
        ("error in celery.app.trace", "KeyError"),
        ("uncaught error", "KeyError"),
    ]
    assert "Mira" not in logged
