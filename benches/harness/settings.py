"""Whether very many destinations and flows in one tenant slow anything down."""

from __future__ import annotations

from statistics import median

from .load import Figures, faults, hookload
from .neighbours import bystanders
from .phases import side_by_side
from .probes import refusing_url, timed_ms
from .scale import idle, restart
from .systems import MODES, System, memory_mb
from .workload import Trial, Workload

KINDS = ("destinations", "flows")
IDLE_SECONDS, READS = 4, 10
PAGE = 100


def many_settings(trial: Trial) -> Figures:
    """The tenant has a page of each kind from the start, so that both phases list as many."""
    with refusing_url() as url, trial.start() as system:
        key, other = system.new_keys(2)
        system.call(key, "PUT", "/v1/flows/own", {"concurrency": 1000})
        system.call(key, "PUT", "/v1/destinations/shop", {"url": url})
        store(system, key, PAGE)
        before = costs(trial, system, key, other)
        stored = store(system, key, trial.size["settings"])
        after = costs(trial, system, key, other)
    return {"stored_per_s": stored} | side_by_side({"before": before, "after": after})


def store(system: System, key: str, each: int) -> dict[str, float]:
    return {kind: hookload(system, kind, key, jobs=each)["jobs_per_s"] for kind in KINDS}


def costs(trial: Trial, system: System, key: str, other: str) -> Figures:
    """After a restart, so that the memory is what the settings need and not what storing left."""
    jobs, lead = trial.size["jobs"], trial.size["lead"]
    system.vacuum()  # Else PostgreSQL might do that while it should be idle.
    restart(system)
    figures = idle(system, IDLE_SECONDS) | {"rss_mb": memory_mb(system.server)}
    for kind in KINDS:
        took = (timed_ms(system, key, "GET", f"/v1/{kind}?limit={PAGE}") for _ in range(READS))
        figures[f"list_{kind}_ms"] = median(took)
    with bystanders(trial, system, {"other_tenant": other}) as beside:
        accept = hookload(system, "accept", key, jobs=jobs, to="shop", flow="own")
        burst = hookload(system, "burst", key, jobs=jobs, lead=lead, flow="own")
    rates = {"accept_jobs_per_s": accept["jobs_per_s"], "burst_jobs_per_s": burst["jobs_per_s"]}
    return figures | rates | beside | faults(beside, burst)


MANY_SETTINGS = Workload(
    "many-settings",
    many_settings,
    {"settings": 100_000, "jobs": 20_000, "rate": 200, "lead": 3},
    MODES,
)
