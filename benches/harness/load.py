"""Runs `hookload`, the load generator and receiver."""

from __future__ import annotations

import json
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

from stack import ROOT, StackError

from .restate import Restate
from .systems import System

Figures = dict[str, Any]
FAULTS = ("lost", "early", "duplicates", "unsigned")


@cache
def hookload_path() -> Path:
    target = ROOT / "target/bench"
    build = ["cargo", "build", "--quiet", "--release", "--locked", "--target-dir", str(target)]
    subprocess.run(build, cwd=ROOT / "benches/hookload", check=True)
    return target / "release/hookload"


class Load:
    """A `hookload` process, started at once. Each keyword is one of its options."""

    def __init__(self, system: System, scenario: str, *keys: str, **options: object) -> None:
        self.scenario = scenario
        command = [str(hookload_path()), scenario, "--until-eof", f"--port={system.server.port}"]
        named = {name.replace("_", "-"): value for name, value in options.items()}
        command += [f"--{k}" if v is True else f"--{k}={v}" for k, v in named.items()]
        command += ["--restate"] * isinstance(system.server, Restate)
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [*command, "--keys", *keys], stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )

    def __enter__(self) -> Load:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def read(self) -> Figures:
        """Waits for its next line: the results, and before them a backlog's origins."""
        assert self.process.stdout and self.process.stderr
        if not (line := self.process.stdout.readline()):
            raise StackError(f"hookload {self.scenario}: {self.process.stderr.read().strip()}")
        figures: Figures = json.loads(line)
        return figures

    def stop(self) -> None:
        """It creates no more jobs, and goes on to its results."""
        assert self.process.stdin
        self.process.stdin.close()


def hookload(system: System, scenario: str, *keys: str, **options: object) -> Figures:
    with Load(system, scenario, *keys, **options) as load:
        return load.read()


def faults(*results: Figures) -> Figures:
    """Adds up what must never happen."""
    return {fault: sum(result[fault] for result in results) for fault in FAULTS}
