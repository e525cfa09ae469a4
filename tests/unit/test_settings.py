import logging
import os
from datetime import UTC, datetime

import pytest
import structlog

from forgetd.errors import SetupError
from forgetd.logs import configure_logging
from forgetd.requests.deadlines import due_at
from forgetd.settings import load_settings


def test_settings_come_from_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("FORGETD_MODEL_ROOTS", os.pathsep.join([str(tmp_path / "a"), str(tmp_path / "b")]))
    monkeypatch.setenv("FORGETD_BASELINES__MAX_STEPS", "7")
    monkeypatch.setenv("FORGETD_BROKER_URL", "")
    settings = load_settings()
    assert settings.model_roots == [tmp_path / "a", tmp_path / "b"]
    assert (settings.baselines.max_steps, settings.baselines.learning_rate) == (7, 5e-5)
    assert settings.broker_url is None


@pytest.mark.parametrize(
    "name",
    [
        "LEASE_SECONDS",
        "BROKER_URL",
        "MASTER_KEY",
        "ADMIN_KEY",
        "DEVICE",
        "BASELINES__LEARNING_RATE",
        "BASELINES",
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not_shown(monkeypatch, name):
    monkeypatch.setenv(f"FORGETD_{name}", "my secret")
    with pytest.raises(SetupError, match=f"FORGETD_{name}") as caught:
        load_settings()
    assert "my secret" not in caught.value.detail


@pytest.mark.parametrize("url", ["s3://key:hunter2@bucket/models", "s3://", "ftp://hunter2/models"])
def test_a_store_is_a_folder_or_a_bucket_without_credentials(monkeypatch, url):
    monkeypatch.setenv("FORGETD_STORE_URL", url)
    with pytest.raises(SetupError, match="FORGETD_STORE_URL") as caught:
        load_settings()
    assert "hunter2" not in caught.value.detail


@pytest.mark.parametrize(("regulation", "month", "day"), [("gdpr", 2, 28), ("ccpa", 3, 17), ("other", 3, 2)])
def test_due_dates(regulation, month, day):
    assert due_at(regulation, datetime(2026, 1, 31, tzinfo=UTC), 30) == datetime(2026, month, day, tzinfo=UTC)


@pytest.mark.parametrize("logger", [structlog.get_logger("forgetd"), logging.getLogger("a_library")])
def test_a_log_shows_an_exceptions_type_and_never_its_message(capsys, monkeypatch, logger):
    monkeypatch.setattr(logging.root, "handlers", [])
    configure_logging()
    try:
        raise KeyError("Mira Vale, 555-0142")
    except KeyError:
        logger.exception("it broke")
    line = capsys.readouterr().err
    assert "KeyError" in line
    assert "test_settings" in line
    assert "Mira" not in line
