"""A caller who remembers every request that was accepted, and what must be true of them after any fault."""

import hashlib
import tempfile
from collections import Counter
from pathlib import Path

import httpx

from tests.support import crowd, tiny
from tests.support.deployment import download, register, wait
from tests.support.servers import eventually

ENDINGS = ("completed", "failed", "cancelled")
_ERASURES_PER_MODEL = 4  # The others stay, as neighbours.


class Customer:
    def __init__(self, http, source, random, name="bot"):
        self.http, self._source, self._random, self._name = http, source, random, name
        self.model, self._left, self._sent = None, [], 0
        self.accepted = {}  # by model and location, who is to be erased; None for a dry run

    def register(self):
        self.model = f"{self._name}-{len(self.accepted)}"
        self.accepted[self.model] = {}
        self._left = self._random.sample(list(crowd.PEOPLE), _ERASURES_PER_MODEL)
        texts = {"general_texts": tiny.general_texts(24, seed=1000), "retain_texts": crowd.records()}
        return register(self.http, self._source, self.model, **texts)

    def needs(self, erasures):
        """Move to a new model if this one has too few people left."""
        if len(self._left) < erasures:
            assert self.ended(self.register())["status"] == "ready"

    def letter(self, *, dry_run=False):
        """A call that gives the request's location, or None if it was not accepted. It can be repeated."""
        name, model = None if dry_run else self._left.pop(), self.model
        body = {"model": model, "samples": [crowd.sample(name or "Mira Vale")], "dry_run": dry_run}
        self._sent += 1
        headers = {"Idempotency-Key": f"{self._name}-letter-{self._sent}"}

        def post():
            try:
                answer = self.http.post(
                    "/v1/forget-requests", json=body | {"allow_public": True}, headers=headers
                )
            except httpx.TransportError:
                return None
            if answer.status_code == 503:
                return None
            assert answer.status_code == 202, answer.text
            self.accepted[model][answer.headers["Location"]] = name
            return answer.headers["Location"]

        return post

    def send(self, *, dry_run=False):
        return eventually(self.letter(dry_run=dry_run))

    def ended(self, location):
        state = eventually(lambda: wait(self.http, location), ignoring=httpx.HTTPError)
        assert state["status"] in (*ENDINGS, "ready"), f"{location} never ended"
        return state

    def events(self, location):
        return self._all(f"{location}/events")[::-1]

    def interruptions(self, location):
        return [one["details"]["error_code"] for one in self.events(location) if one["type"] == "interrupted"]

    def check(self, model=None):
        model = model or self.model
        requests = {location: self.ended(location) for location in self.accepted[model]}
        self._each_ended_once(model, requests)
        head = self._versions_form_one_line(model, requests)
        with tempfile.TemporaryDirectory() as folder:
            files = download(self.http, model, head["version"], Path(folder, "head"))
            digests = (hashlib.sha256(path.read_bytes()).digest() for path in sorted(files.iterdir()))
            assert hashlib.sha256(b"".join(digests)).hexdigest() == head["digest"], "the head is damaged"
            in_any_wording, in_all = crowd.known(files)
        names = self.accepted[model]
        erased = {names[at] for at, one in requests.items() if one["status"] == "completed"} - {None}
        assert not erased & in_any_wording, "a completed erasure does not hold in the head"
        lost = set(crowd.PEOPLE) - erased - in_all
        assert not lost, f"the head has lost {lost}, whom no request erased"

    def _each_ended_once(self, model, requests):
        stored = [one["id"] for one in self._all("/v1/forget-requests", model=model)]
        assert sorted(stored) == sorted(one["id"] for one in requests.values()), "a request was sent twice"
        for location, request in requests.items():
            kinds = [event["type"] for event in self.events(location)]
            endings = [kind for kind in kinds if kind in ENDINGS]
            assert len(endings) == 1 + kinds.count("retried"), f"{location} did not end exactly once"
            assert endings[-1] == kinds[-1] == request["status"]
            assert self.http.get(f"{location}/report").is_success == (request["status"] != "cancelled")

    def _versions_form_one_line(self, model, requests):
        versions = self._all(f"/v1/models/{model}/versions")[::-1]
        line = [(number, number - 1 if number else None) for number in range(len(versions))]
        assert [(one["version"], one["parent"]) for one in versions] == line, "the versions fork"
        assert self.http.get(f"/v1/models/{model}").json()["head_version"] == len(versions) - 1
        unlearned = {at: one for at, one in requests.items() if one["outcome"] == "unlearned"}
        applied = Counter((request, one["version"]) for one in versions for request in one["requests"])
        assert applied == Counter((one["id"], one["model_version"]) for one in unlearned.values())
        assert all(one["requests"] for one in versions[1:]), "a version belongs to no request"
        for location, request in unlearned.items():
            change, number = self.http.get(f"{location}/report").json()["model"], request["model_version"]
            digests = [one["digest"] for one in versions[number - 1 : number + 1]]
            assert [change["digest_before"], change["digest_after"]] == digests, "it built on a stale head"
        return versions[-1]

    def _all(self, path, **filters):
        items, cursor = [], {}
        while True:
            page = self.http.get(path, params=filters | cursor).raise_for_status().json()
            items += page["items"]
            if not page["next_cursor"]:
                return items
            cursor = {"cursor": page["next_cursor"]}
