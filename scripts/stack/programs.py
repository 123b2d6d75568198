"""Finds the programs that a script needs, and installs those that are missing."""

from __future__ import annotations

import fcntl
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .script import StackError


@dataclass(frozen=True)
class Program:
    """A program, the Debian package that has it, and where that puts it if not on PATH."""

    name: str
    package: str
    debian_folder: str = "usr/bin"

    def find(self) -> Path | None:
        # Debian's place comes first, since what it puts on PATH for RabbitMQ demands root.
        found = sorted(Path("/").glob(f"{self.debian_folder}/{self.name}"))
        path = found[-1] if found else shutil.which(self.name)
        return Path(path) if path else None

    def need(self) -> Path:
        install(self)
        path = self.find()
        if path is None:
            raise StackError(f"the package {self.package} did not provide {self.name}")
        return path


def install(*programs: Program) -> None:
    """Installs those that are missing, on Debian and its kin."""
    packages = [program.package for program in programs if program.find() is None]
    if not packages:
        return
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if not all(shutil.which(tool) for tool in ["apt-get", *sudo]):
        names = ", ".join(program.name for program in programs if program.find() is None)
        raise StackError(f"not on PATH: {names}. Install {', '.join(packages)}, then try again.")
    print(f"Installing {', '.join(packages)}", file=sys.stderr)
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    apt += ["-o", "DPkg::Lock::Timeout=300"]
    command = [*apt, "install", "-y", "--no-install-recommends", *packages]
    # Scripts run side by side, and apt does not wait for another's update.
    with Path(__file__).open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        # One broken source fails the update, although the packages may well be there.
        subprocess.run([*apt, "update"], stdout=sys.stderr, check=False)
        installed = subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    if installed.returncode != 0:
        raise StackError(f"could not install {', '.join(packages)}: install them, then try again")
