"""Users' text is stored encrypted in one table, and appears nowhere else."""

import pytest
from pydantic import SecretStr
from sqlalchemy import select, update

from forgetd.errors import SetupError
from forgetd.vault.tables import Contents, SealedText
from forgetd.workflows.startup import open_service
from forgetd_migrations.tables import metadata
from tests.support import tiny
from tests.support.deployment import KEY, register, submit


def test_no_table_and_no_answer_holds_text_or_a_key(http, service, work, taught):
    register(
        http, taught(), general_texts=tiny.general_texts(8, 0), retain_texts=[tiny.record("Otto Brandt")]
    )
    body = {"model": "bot", "samples": [tiny.sample()], "subject": {"identifiers": ["Mira Vale"]}}
    location = http.post("/v1/forget-requests", json=body, headers={"Idempotency-Key": "Mira"}).headers[
        "Location"
    ]
    work()
    assert http.get(location).json()["outcome"] == "unlearned"

    with service.database.read() as session:
        rows = repr([session.execute(select(table)).all() for table in metadata.sorted_tables])
    answers = "".join(
        http.get(path).text for path in (location, f"{location}/report", "/v1/jobs", "/v1/models")
    )
    for secret in ("Mira", "555-0142", "Otto Brandt", "harbour", KEY):
        assert secret not in rows + answers
    for promise in ("erased", "anonymous", "compliant", "certified", "irreversible"):
        assert promise not in answers.lower()


def test_text_moved_to_another_request_does_not_decrypt(http, service, work, bot):
    first, second = (submit(http, tiny.sample(name), dry_run=True) for name in ("Mira Vale", "Lena Fisk"))
    with service.database.write() as session:
        row = session.get_one(SealedText, (first.rpartition("/")[2], Contents.SAMPLES))
        swap = update(SealedText).where(SealedText.contents == Contents.SAMPLES)
        session.execute(swap.values(wrapped_key=row.wrapped_key, ciphertext=row.ciphertext))
    work()
    assert http.get(first).json()["outcome"] == "measured"
    assert http.get(second).json()["error"]["code"] == "text_unreadable"


def test_a_wrong_or_missing_master_key_stops_the_start(service, settings):
    other = settings.model_copy(update={"master_key": SecretStr("x" * 32)})
    with pytest.raises(SetupError, match="another master key"), open_service(other):
        pass
    (settings.data_dir / "master.key").unlink()
    with pytest.raises(SetupError, match="restore"), open_service(settings):
        pass
    assert not (settings.data_dir / "master.key").exists()
