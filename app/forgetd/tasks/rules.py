"""Attaching tasks to a model. Their text is kept encrypted, as the model's other texts are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy.orm import Session

from forgetd.database.pages import Page
from forgetd.errors import ConflictError, NotFoundError
from forgetd.files.refusals import invalid
from forgetd.models.rules import find_model
from forgetd.models.tables import lock_model
from forgetd.service import Service
from forgetd.tasks.items import read_items
from forgetd.tasks.schemas import MOST_ITEMS, MOST_TASKS, Item, Tasks, TaskView
from forgetd.vault.tables import Contents, SealedText


def attach(service: Service, model: str, name: str, content: bytes, limit: int | None) -> TaskView:
    if len(items := read_items(content, limit, service.settings.seed)) > MOST_ITEMS:
        detail = f"The file has {len(items):,} items, and the most is {MOST_ITEMS:,}. Send it with `limit`"
        raise invalid(detail)
    with _changing(service, model) as tasks:
        tasks[name] = tuple(items)
        if len(tasks) > MOST_TASKS:
            raise ConflictError("too_many_tasks", f"A model can have {MOST_TASKS} tasks. Delete one first")
    return _view(name, items)


def detach(service: Service, model: str, name: str) -> None:
    with _changing(service, model) as tasks:
        if tasks.pop(name, None) is None:
            raise NotFoundError("unknown_task", "This model has no task of this name")


def list_tasks(service: Service, model: str) -> Page[TaskView]:
    with service.database.read() as session:
        tasks = tasks_of(session, service, find_model(session, model).id)
    return Page(items=[_view(name, items) for name, items in sorted(tasks.by_name.items())], next_cursor=None)


def tasks_of(session: Session, service: Service, model_id: str) -> Tasks:
    if session.get(SealedText, (model_id, Contents.TASKS)) is None:
        return Tasks()
    return service.vault.get(session, model_id, Contents.TASKS, Tasks)


@contextmanager
def _changing(service: Service, name: str) -> Iterator[dict[str, tuple[Item, ...]]]:
    with service.database.write() as session:
        lock_model(session, model := find_model(session, name))
        tasks = tasks_of(session, service, model.id)
        yield tasks.by_name
        service.vault.put(session, model.id, Contents.TASKS, tasks)


def _view(name: str, items: Sequence[Item]) -> TaskView:
    return TaskView(name=name, items=len(items), most_choices=max(len(item.choices) for item in items))
