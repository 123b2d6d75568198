"""How long each list filter and bulk call takes in a tenant with very many jobs."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timezone
from statistics import median
from typing import Any
from urllib.parse import urlencode

from .load import Figures, Load, hookload
from .probes import timed_ms
from .systems import MODES, System
from .workload import Trial, Workload

BATCH = 1000
RARE = 10
"""The oldest waiting jobs get a tag, origin and flow of their own: a scan would meet them last."""
DAY = 86_400
Filter = dict[str, Any]


@dataclass(frozen=True)
class Tenant:
    system: System
    key: str
    origins: list[str]
    first_due: int

    def call(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        return self.system.call(self.key, method, path, body)

    def timed(self, method: str, path: str, body: object = None) -> float:
        return timed_ms(self.system, self.key, method, path, body)

    def due(self, seconds: int) -> str:
        return datetime.fromtimestamp(self.first_due + seconds, timezone.utc).isoformat()

    def job(self, n: int) -> dict[str, object]:
        """Even jobs go to even origins, so that `odd` and such an origin never meet."""
        rare, common = n < RARE, self.origins[1:]
        return {
            "url": f"{self.origins[0] if rare else common[n % len(common)]}/orders/{n}",
            "run_at": self.due(n * 7919 % (30 * DAY)),
            "key": f"order-{n}",
            "tags": ["rare"] if rare else ["odd" if n % 2 else "even", f"shop-{n % 1000}"],
            "flow": "rare" if rare else "common" if n % 10 == 0 else None,
            "json": {"order": n},
        }


def queries(trial: Trial) -> Figures:
    with trial.start() as system:
        key = system.server.new_key("bench")
        # One job that hangs keeps these receivers open, for any replayed job that falls due.
        with Load(system, "backlog", key, hang=True, hosts=9, jobs=1, lead=0) as receivers:
            tenant = Tenant(system, key, receivers.read()["origins"], int(time.time()) + DAY)
            fill(tenant, trial.size["jobs"])
            return {"ms": reads(tenant) | writes(tenant)}


def fill(tenant: Tenant, jobs: int) -> None:
    """A few finished jobs and one of a schedule, beneath all the waiting ones."""
    for status in (200, 410):
        finished = min(jobs, 3 * BATCH)
        hookload(tenant.system, "flood", tenant.key, jobs=finished, batch=100, status=status)
    for flow in ("rare", "common"):
        tenant.call("PUT", f"/v1/flows/{flow}", {"concurrency": 10})
    tenant.call("PUT", "/v1/schedules/report", {"url": tenant.origins[0], "every": "1 day"})
    tenant.call("POST", "/v1/schedules/report/run")

    def create(first: int) -> None:
        batch = [tenant.job(n) for n in range(first, min(jobs, first + BATCH))]
        tenant.call("POST", "/v1/jobs/batch", {"jobs": batch})

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(create, range(0, jobs, BATCH)))


def filters(tenant: Tenant) -> dict[str, Filter]:
    states = ("scheduled", "running", "retrying", "delivered", "dead", "cancelled")
    return {f"state {state}": {"state": state} for state in states} | {
        "common tag": {"tag": "even"},
        "rare tag": {"tag": "rare"},
        "unknown tag": {"tag": "unknown"},
        "key": {"key": "order-1"},
        "common origin": {"origin": tenant.origins[1]},
        "rare origin": {"origin": tenant.origins[0]},
        "common flow": {"flow": "common"},
        "rare flow": {"flow": "rare"},
        "schedule": {"schedule": "report"},
        "run_at in a minute": {"run_at_from": tenant.due(DAY), "run_at_to": tenant.due(DAY + 60)},
        "run_at in a week": {"run_at_from": tenant.due(DAY), "run_at_to": tenant.due(8 * DAY)},
        "run_at after all": {"run_at_from": tenant.due(31 * DAY)},
        "common tag and state dead": {"tag": "even", "state": "dead"},
        "common tag and origin that never meet": {"tag": "odd", "origin": tenant.origins[1]},
    }


def reads(tenant: Tenant) -> dict[str, float]:
    """The median of three calls each."""
    calls: dict[str, tuple[str, str, object]] = {
        "list: no filter": ("GET", "/v1/jobs?limit=100", None),
        "stats": ("GET", "/v1/stats", None),
    }
    for name, where in filters(tenant).items():
        calls[f"list: {name}"] = ("GET", f"/v1/jobs?limit=100&{urlencode(where)}", None)
    dry_run = {"dry_run": True, "all": True}
    for name, where in filters(tenant).items():
        calls[f"dry run: {name}"] = ("POST", "/v1/jobs/cancel", where | dry_run)
    return {name: median(tenant.timed(*call) for _ in range(3)) for name, call in calls.items()}


def writes(tenant: Tenant) -> dict[str, float]:
    """One call each, since it changes what the next would find."""
    known = filters(tenant)
    newest = [job["id"] for job in tenant.call("GET", f"/v1/jobs?limit={BATCH}")["items"]]
    calls: list[tuple[str, str, Filter]] = [
        ("update", "state dead", {"state": "dead", "set": {"origin": tenant.origins[0]}}),
        ("replay", "state dead", {"state": "dead", "origin": tenant.origins[0], "spread": "1h"}),
        (
            "update",
            "common origin",
            known["common origin"] | {"set": {"origin": tenant.origins[2]}},
        ),
        ("update", "common tag", known["common tag"] | {"set": {"headers": {"x-shop": "7"}}}),
        ("cancel", "ids", {"ids": newest}),
        ("cancel", "all", {"all": True}),
    ]
    chosen = ("rare tag", "common tag", "common origin", "common flow", "run_at in a week")
    calls += [("cancel", name, known[name]) for name in chosen]
    calls += [("purge", name, known[name]) for name in ("state delivered", "common tag")]
    return {
        f"{action}: {name}": tenant.timed("POST", f"/v1/jobs/{action}", body)
        for action, name, body in calls
    }


QUERIES = Workload("queries", queries, {"jobs": 1_000_000}, MODES)
