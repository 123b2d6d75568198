"""How long a page of the log of attempts takes, by each filter."""

from __future__ import annotations

from statistics import median
from typing import Any
from urllib.parse import urlencode

from .load import hookload
from .probes import timed_ms
from .systems import System

Attempt = dict[str, Any]
RARE = 10


def fail_a_few(system: System, key: str) -> Attempt:
    """Returns one of these attempts, whose status and origin no later one has."""
    hookload(system, "flood", key, jobs=RARE, batch=RARE, status=410)
    return newest(system, key)


def newest(system: System, key: str) -> Attempt:
    attempt: Attempt = system.call(key, "GET", "/v1/attempts")["items"][0]
    return attempt


def page_ms(system: System, key: str, rare: Attempt) -> dict[str, float]:
    """The median of three calls each."""
    common = newest(system, key)
    filters = {
        "no filter": {},
        "delivered": {"outcome": "delivered"},
        "failed": {"outcome": "failed"},
        "common status": {"status": common["status"]},
        "rare status": {"status": rare["status"]},
        "unknown status": {"status": 299},
        "common origin": {"origin": common["origin"]},
        "rare origin": {"origin": rare["origin"]},
        "unknown destination": {"to": "unknown"},
        "unknown flow": {"flow": "unknown"},
        "unknown schedule": {"schedule": "unknown"},
        "old ones": {"started_to": rare["started_at"]},
        "the newest": {"started_from": common["started_at"]},
    }
    paths = {name: f"/v1/attempts?{urlencode(where)}" for name, where in filters.items()}
    paths["jobs that finished long ago"] = f"/v1/jobs?finished_to={rare['started_at']}"
    paths["jobs that finished last"] = f"/v1/jobs?finished_from={common['started_at']}"
    return {
        name: median(timed_ms(system, key, "GET", path) for _ in range(3))
        for name, path in paths.items()
    }
