"""Tasks that are attached to a model, from the file to the report."""

import json

from forgetd_worker.verification import choices
from tests.support import tiny
from tests.support.steering import sqlite_only

TASKS = "/v1/models/bot/tasks"
NUMBERS = "prompt,answer\n" + "".join(
    f"Please ring {name} on,{number}\n" for name, number in tiny.PEOPLE.items()
)
PLACES = json.dumps([{"prompt": "Tom sold a boat near", "choices": ["today", "the"], "answer": 1}])


def test_reports_give_each_task_before_and_after(http, forget, bot, monkeypatch):
    assert http.put(f"{TASKS}/numbers", content=NUMBERS).json() == {
        "name": "numbers",
        "items": 4,
        "most_choices": 4,
    }
    http.put(f"{TASKS}/places", content=PLACES).raise_for_status()
    mira = json.dumps({"prompt": "Please ring Mira Vale on", "answer": "555-0142"})
    http.put(f"{TASKS}/mira", content=mira).raise_for_status()

    _, report = forget(tiny.sample())

    mira, numbers, places = report["tasks"]
    assert (mira["before"]["value"], mira["after"]["value"], mira["became_wrong"]) == (1, 0, 1)
    assert (numbers["items"], numbers["before"]["value"], places["after"]["value"]) == (4, 1, 1)
    assert numbers["before"]["low"] < 0.6
    assert "Please" not in json.dumps(report)
    asked, is_right = [], choices.is_right
    monkeypatch.setattr(choices, "is_right", lambda *given: asked.append(1) or is_right(*given))
    later = forget(tiny.sample("Otto Brandt"))[1]["tasks"]
    assert [one["before"] for one in later] == [one["after"] for one in report["tasks"]]
    assert len(asked) == 6  # The parent's answers were known.


@sqlite_only
def test_a_guarded_erasure_reports_its_tasks_too(http, forget, bot):
    http.put(f"{TASKS}/numbers", content=NUMBERS).raise_for_status()
    (task,) = forget(tiny.sample(), method=None)[1]["tasks"]
    assert (task["before"]["value"], task["became_right"]) == (1, 0)
    assert task["after"]["value"] == 1 - task["became_wrong"] / 4 >= 0.5


@sqlite_only
def test_tasks_are_listed_replaced_and_deleted(http, bot):
    http.put(f"{TASKS}/one", content=PLACES)
    http.put(f"{TASKS}/one", content=NUMBERS, params={"limit": 2})
    refused = http.put(f"{TASKS}/one", content="prompt,A,B,answer\nMira Vale,x,y,q")
    assert (refused.status_code, refused.json()["code"]) == (422, "invalid_file")
    assert "Mira" not in refused.text
    assert http.get(TASKS).json()["items"] == [{"name": "one", "items": 2, "most_choices": 4}]
    assert [http.delete(f"{TASKS}/one").status_code for _ in range(2)] == [204, 404]
    assert http.put("/v1/models/nobody/tasks/one", content=PLACES).status_code == 404
    assert [http.put(f"{TASKS}/{index}", content=PLACES).status_code for index in range(17)][-2:] == [
        200,
        409,
    ]
