"""What receivers cost that report later, or that are down."""

from __future__ import annotations

import math
import time

from stack import StackError

from .load import Figures, Load, hookload
from .neighbours import bystanders
from .phases import side_by_side
from .probes import connections_to, count, metric, refusing_url, wait_until
from .scale import idle, restart
from .systems import MODES, System, memory_mb
from .workload import Trial, Workload

FAILED = 'duehook_attempts_total{outcome="failed"}'
BREAKER = {"failures": 20, "probe_every": "30s"}


def awaiting_reports(trial: Trial) -> Figures:
    """The receiver answers 202 to every job, keeps its connections open, and never reports."""
    jobs, seconds = trial.size["jobs"], trial.size["seconds"]
    options = {"jobs": jobs, "status": 202, "ack_within": 3600, "lead": 0, "linger": True}
    with trial.start() as system:
        key = system.server.new_key("bench")
        phases: dict[str, Figures] = {"empty": {"rss_mb": memory_mb(system.server)}}
        with Load(system, "backlog", key, **options) as backlog:
            [origin] = backlog.read()["origins"]
            lost = jobs - backlog.read()["arrived"]
            wait_until("every 202 was stored", lambda: not metric(system, "duehook_in_flight"), 30)
            phases["awaiting"] = held(system, key, origin, seconds)
            restart(system)
            phases["after a restart"] = held(system, key, origin, seconds)
    return side_by_side(phases) | {"lost": lost}


def held(system: System, key: str, origin: str, seconds: int) -> Figures:
    return idle(system, seconds) | {
        "rss_mb": memory_mb(system.server),
        "open_connections": connections_to(origin),
        "in_flight": metric(system, "duehook_in_flight"),
        "jobs_running": count(system, key, "running"),
    }


def receiver_down(trial: Trial) -> Figures:
    """The breaker goes first, since its jobs then lie still and the others' never do."""
    with refusing_url() as url, trial.start() as system:
        guarded, bare, other = system.new_keys(3)
        system.call(guarded, "PUT", "/v1/flows/guarded", {"breaker": BREAKER})
        system.call(guarded, "PUT", "/v1/destinations/down", {"url": url, "flow": "guarded"})
        system.call(bare, "PUT", "/v1/destinations/down", {"url": url})
        tenants = {"behind a breaker": guarded, "without": bare}
        phases = {name: outage(trial, system, key, other) for name, key in tenants.items()}
    return side_by_side(phases)


def outage(trial: Trial, system: System, key: str, other: str) -> Figures:
    """The CPU is measured before the bystander starts, so that it is the outage's alone."""
    seconds, at = trial.size["seconds"], math.ceil(time.time() + trial.size["lead"])
    options = {"to": "down", "at": at, "batch": 500, "connections": 4}
    hookload(system, "accept", key, jobs=trial.size["jobs"], **options)
    before = metric(system, FAILED)
    if (wait := at - time.time()) < 0:
        raise StackError("loading took longer than --lead: raise it")
    time.sleep(wait)
    cost = {name.removeprefix("idle_"): share for name, share in idle(system, seconds).items()}
    cost["attempts_per_s"] = (metric(system, FAILED) - before) / seconds
    with bystanders(trial, system, {"other_tenant": other}) as figures:
        time.sleep(seconds)
    return cost | figures


RECEIVERS = [
    Workload("awaiting-reports", awaiting_reports, {"jobs": 100_000, "seconds": 3}, MODES),
    Workload(
        "receiver-down",
        receiver_down,
        {"jobs": 100_000, "rate": 200, "seconds": 4, "lead": 5},
        MODES,
    ),
]
