"""What a million waiting jobs add to the cost of flow keys, of a destination and of `reseal`."""

from __future__ import annotations

import base64
import os
import secrets
import subprocess
import time
from contextlib import suppress
from statistics import median

from stack import MASTER_KEY, StackError

from .load import Figures, hookload
from .neighbours import bystanders
from .phases import side_by_side
from .probes import refusing_url
from .scale import idle, restart
from .systems import MODES, System, memory_mb
from .workload import Trial, Workload

KEYED_FLOW = {"ordered": True, "per_key": {"rate_per_second": 10}}
IDLE_SECONDS, PUTS = 5, 20
SILENCE_SECONDS = 2
"""`reseal` refuses to start just after a node has run with the old key."""


def million_waiting(trial: Trial) -> Figures:
    """Each far-off job has a flow key of its own, and all of them name one destination."""
    jobs = trial.size["jobs"]
    with refusing_url() as url, trial.start() as system:
        key = system.server.new_key("bench")
        system.call(key, "PUT", "/v1/flows/keyed", KEYED_FLOW)
        system.call(key, "PUT", "/v1/destinations/shop", {"url": url})
        empty = at_rest(system, key, url)
        options = {"to": "shop", "flow": "keyed", "flow_keys": jobs, "batch": 500, "connections": 4}
        loaded = hookload(system, "accept", key, jobs=jobs, **options)
        storing = {
            "stored_jobs_per_s": loaded["jobs_per_s"],
            "storing_peak_rss_mb": memory_mb(system.server, peak=True),
        }
        system.vacuum()  # Else PostgreSQL might do that while it should be idle.
        full = at_rest(system, key, url)
        return storing | side_by_side({"empty": empty, "full": full}) | reseal(trial, system, key)


def at_rest(system: System, key: str, url: str) -> Figures:
    """After a restart, so that the memory is what the jobs need and not what storing them left."""
    restart(system)
    figures = idle(system, IDLE_SECONDS) | {"rss_mb": memory_mb(system.server)}
    took = []
    for number in range(PUTS):
        started = time.monotonic()
        system.call(key, "PUT", "/v1/destinations/shop", {"url": f"{url}/v{number}"})
        took.append(1000 * (time.monotonic() - started))
    return figures | {
        "destination_put_median_ms": median(took),
        "destination_put_max_ms": max(took),
    }


def reseal(trial: Trial, system: System, key: str) -> Figures:
    """Steady traffic while the master key is changed, until that ends or the time is up."""
    node, new_key = system.server, base64.b64encode(secrets.token_bytes(32)).decode()
    node.env |= {"DUEHOOK_MASTER_KEY": new_key, "DUEHOOK_MASTER_KEY_PREVIOUS": MASTER_KEY}
    restart(system)
    time.sleep(SILENCE_SECONDS)
    command, env, ended = [node.command[0], "reseal"], os.environ | node.env, None
    with bystanders(trial, system, {"beside_reseal": key}) as figures:
        started = time.monotonic()
        with suppress(subprocess.TimeoutExpired):
            ended = subprocess.run(
                command, env=env, capture_output=True, text=True, timeout=trial.size["seconds"]
            )
        seconds = time.monotonic() - started
    if ended and ended.returncode:
        raise StackError(f"duehook reseal: {ended.stderr.strip()}")
    return {"reseal_ran_s": seconds, "reseal_finished": int(ended is not None)} | figures


MILLION = Workload(
    "million-waiting", million_waiting, {"jobs": 1_000_000, "rate": 200, "seconds": 20}, MODES
)
