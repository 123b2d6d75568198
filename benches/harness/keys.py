"""What order and limits by key cost while the keys have jobs due."""

from __future__ import annotations

import time

from .load import Figures, Load, faults, hookload
from .neighbours import bystanders
from .phases import side_by_side
from .systems import MODES, memory_mb
from .workload import Trial, Workload

JOBS_PER_KEY, OTHER_KEYS = 5, 1000
RULES: dict[str, dict[str, object]] = {
    "ordered": {"ordered": True},
    "rate by key": {"per_key": {"rate_per_second": 10}},
}


def ordered_keys(trial: Trial) -> Figures:
    """A burst of plain jobs, and the same burst over the keys of an ordered flow."""
    keys = max(1, trial.size["jobs"] // JOBS_PER_KEY)
    with trial.start() as system:
        key = system.server.new_key("bench")
        system.call(key, "PUT", "/v1/flows/orders", RULES["ordered"])
        plain = hookload(system, "burst", key, **trial.size)
        ordered = hookload(system, "burst", key, flow="orders", flow_keys=keys, **trial.size)
    return {
        "jobs_per_s": {"plain": plain["jobs_per_s"], "ordered": ordered["jobs_per_s"]},
        "ordered_percent_of_plain": 100 * ordered["jobs_per_s"] / plain["jobs_per_s"],
    } | faults(plain, ordered)


def hot_key(trial: Trial) -> Figures:
    """Steady traffic on a flow's other keys, while one key works off its overdue jobs."""
    phases, path = {}, "/v1/flows/shared"
    hot = {"flow": "shared", "flow_key": "hot", "flow_keys": 1, "lead": 0, "linger": True}
    with trial.start() as system:
        key = system.server.new_key("bench")
        system.call(key, "PUT", path, RULES["ordered"] | {"paused": True})
        with Load(system, "backlog", key, jobs=trial.size["jobs"], **hot) as backlog:
            backlog.read()
            for name, rule in RULES.items():
                system.call(key, "PUT", path, rule | {"paused": False})
                with bystanders(
                    trial, system, {"other_keys": key}, flow="shared", flow_keys=OTHER_KEYS
                ) as figures:
                    time.sleep(trial.size["seconds"])
                phases[name] = figures | {
                    "jobs_still_overdue": system.call(key, "GET", path)["backlog"],
                    "rss_mb": memory_mb(system.server),
                }
            system.server.stop()  # Before its receiver goes.
    return side_by_side(phases)


KEYS = [
    Workload("ordered-keys", ordered_keys, {"jobs": 50_000, "lead": 5}, MODES),
    Workload("hot-key", hot_key, {"jobs": 1_000_000, "rate": 200, "seconds": 4}, MODES),
]
