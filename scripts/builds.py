"""Builds the duehook binary that a script runs."""

import os
import subprocess
from pathlib import Path

from stack import ROOT

TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")


def debug_build() -> Path:
    """Built as for the tests, since `cargo build` picks other features and would compile anew."""
    command = ["cargo", "test", "--locked", "--quiet", "--test", "it", "--no-run"]
    subprocess.run(command, cwd=ROOT, check=True)
    return TARGET / "debug/duehook"


def release_build(profile: str = "release") -> Path:
    subprocess.run(["cargo", "build", "--profile", profile, "--locked"], cwd=ROOT, check=True)
    return TARGET / profile / "duehook"
