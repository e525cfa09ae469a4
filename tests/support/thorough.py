"""What `make test` leaves to `make test-all`."""

from collections import Counter

_DATABASES = ("sqlite", "postgres")
_RUNS_JOBS = {"work", "runner"}  # fixtures


def slow_variants(items):
    """Those marked `thorough`, and SQLite for each test that runs jobs on both databases."""
    counts = Counter(_on_any_database(item) for item in items)
    return [item for item in items if _is_marked(item) or _repeats_on_sqlite(item, counts)]


def _variant(item):
    return item.callspec.id.split("-") if hasattr(item, "callspec") else []


def _is_marked(item):
    marker = item.get_closest_marker("thorough")
    return bool(marker) and set(marker.args).isdisjoint(_variant(item))


def _on_any_database(item):
    return (item.path, item.originalname, *(part for part in _variant(item) if part not in _DATABASES))


def _repeats_on_sqlite(item, counts):
    has_a_twin = counts[_on_any_database(item)] > 1
    return has_a_twin and "sqlite" in _variant(item) and not _RUNS_JOBS.isdisjoint(item.fixturenames)
