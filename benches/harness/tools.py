"""How fast `duehook import`, `export` and `apply` are, and the first two against a batch."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from stack import StackError

from .load import Figures, hookload
from .probes import refusing_url
from .systems import MODES, System
from .workload import Trial, Workload

FORMATS = ("csv", "jsonl")


def tools(trial: Trial) -> Figures:
    """What the batches stored is exported, and each file is imported into a fresh store."""
    jobs, rates = trial.size["jobs"], {}
    with tempfile.TemporaryDirectory() as folder:
        files = {kind: Path(folder, f"jobs.{kind}") for kind in FORMATS}
        with trial.start() as system:
            key = system.server.new_key("bench")
            batch = hookload(system, "accept", key, jobs=jobs, batch=500, connections=4)
            for kind, file in files.items():
                seconds = timed(system, key, "export", file, says=f"Exported {jobs:,} job")
                rates[f"export {kind}"] = jobs / seconds
            applied = apply(system, trial.size["settings"], Path(folder, "duehook.yaml"))
        for kind, file in files.items():
            with trial.start() as system:
                key = system.server.new_key("bench")
                seconds = timed(system, key, "import", file, says=f": {jobs:,} created.")
                rates[f"import {kind}"] = jobs / seconds
    return {
        "jobs_per_s": {"batch": batch["jobs_per_s"]} | rates,
        "percent_of_batch": {way: 100 * rate / batch["jobs_per_s"] for way, rate in rates.items()},
        "apply_settings_per_s": applied,
    }


def apply(system: System, each: int, file: Path) -> dict[str, float]:
    """Settings a second: when all are new, and when the same file is applied again."""
    key, total = system.server.new_key("settings"), 3 * each
    with refusing_url() as url:
        sections: dict[str, list[dict[str, object]]] = {
            "flows": [{"concurrency": 10}] * each,
            "destinations": [{"url": f"{url}/{n}", "flow": f"n{n}"} for n in range(each)],
            "schedules": [{"to": f"n{n}", "cron": "0 6 29 2 *"} for n in range(each)],
        }
        lines = []
        for section, entries in sections.items():
            lines += [f"{section}:", *(f"  n{n}: {json.dumps(e)}" for n, e in enumerate(entries))]
        file.write_text("\n".join(lines))
        return {
            "new": total / timed(system, key, "apply", file, says=f"Made {total:,} changes."),
            "unchanged": total / timed(system, key, "apply", file, says="Made 0 changes."),
        }


def timed(system: System, key: str, command: str, file: Path, says: str) -> float:
    """Seconds from the command's start to its end. What it says shows that it left nothing out."""
    env = os.environ | {"DUEHOOK_URL": system.server.url, "DUEHOOK_API_KEY": key}
    program, started = system.server.command[0], time.monotonic()
    ended = subprocess.run([program, command, file], env=env, capture_output=True, text=True)
    seconds, output = time.monotonic() - started, ended.stdout + ended.stderr
    if ended.returncode or says not in output:
        raise StackError(f"duehook {command} did not say {says!r}: {output[-500:].strip()}")
    return seconds


TOOLS = Workload("tools", tools, {"jobs": 200_000, "settings": 2000}, MODES)
