"""Installs a program that Debian does not ship, from conda-forge."""

from __future__ import annotations

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .script import ROOT, StackError


@dataclass(frozen=True)
class CondaProgram:
    """A program, and the package and version that have it."""

    name: str
    package: str
    version: str

    def need(self) -> Path:
        """The pinned version, or on a machine without micromamba the one on PATH."""
        home = ROOT / "target/tools" / f"{self.package}-{self.version}"
        path = home / "bin" / self.name
        if path.exists():
            return path
        if not shutil.which("micromamba"):
            if found := shutil.which(self.name):
                return Path(found)
            raise StackError(f"not on PATH: {self.name}. Install it or micromamba, then try again.")
        pinned = f"{self.package}=={self.version}"
        print(f"Installing {pinned}", file=sys.stderr)
        command = ["micromamba", "create", "--yes", "--quiet", f"--prefix={home}"]
        command += ["--override-channels", "--channel=conda-forge", pinned]
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
            shutil.rmtree(home, ignore_errors=True)
            raise StackError(f"could not install {pinned} from conda-forge")
        return path
