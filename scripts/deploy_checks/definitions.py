"""Reads how each file in deploy/ would start duehook."""

from __future__ import annotations

import re
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from stack import ROOT, StackError

DEPLOY = ROOT / "deploy"
Variables = dict[str, str]


@dataclass(frozen=True)
class Launch:
    """One process, as a file describes it."""

    name: str
    arguments: list[str]
    env: Variables
    probes: list[tuple[int, str]] = field(default_factory=list)
    """Each port and path on which the platform expects a 200."""


def image() -> Launch:
    text = (DEPLOY / "Dockerfile").read_text()
    env = dict(re.findall(r"^ENV (\w+)=(.*)$", text, re.MULTILINE))
    [command] = re.findall(r"^CMD (.*)$", text, re.MULTILINE)
    [port] = re.findall(r"^EXPOSE (\d+)$", text, re.MULTILINE)
    return Launch("the image", yaml.safe_load(command), env, [(int(port), "/readyz")])


def systemd() -> Launch:
    text = (DEPLOY / "systemd/duehook.service").read_text().replace("%S", "/var/lib")
    env = dict(re.findall(r"^Environment=(\w+)=(.*)$", text, re.MULTILINE))
    [command] = re.findall(r"^ExecStart=(.*)$", text, re.MULTILINE)
    return Launch("the systemd unit", shlex.split(command)[1:], env)


def compose_services(env_file: Path) -> dict[str, Any]:
    """The Compose file's services, with the secrets that make-env writes to `env_file`."""
    subprocess.run([DEPLOY / "make-env", env_file], check=True, stdout=subprocess.DEVNULL)
    secrets = dict(line.split("=", 1) for line in env_file.read_text().splitlines())

    def fill(reference: re.Match[str]) -> str:
        name, kind, default = reference.groups()
        if kind == "?" and name not in secrets:
            raise StackError(f"compose.yaml needs {name}, which make-env does not write")
        if kind == "-" and name in secrets:
            raise StackError(f"compose.yaml has a default for the secret {name}")
        return secrets.get(name, default)

    text = re.sub(r"\$\{(\w+):([?-])([^}]*)\}", fill, (DEPLOY / "compose.yaml").read_text())
    loaded = yaml.safe_load(text)["services"]
    for service in loaded.values():
        service["environment"] = {
            k: str(v or "") for k, v in service.get("environment", {}).items()
        }
    services: dict[str, Any] = loaded
    return services


def compose(services: dict[str, Any]) -> list[Launch]:
    base = image()
    [scrape] = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    [discovery] = scrape["dns_sd_configs"]
    launches = []
    for name in discovery["names"]:
        published = [int(ports.rpartition(":")[2]) for ports in services[name].get("ports", [])]
        probes = [(discovery["port"], "/metrics"), *((port, "/readyz") for port in published)]
        env = base.env | services[name]["environment"]
        launches.append(Launch(f"Compose's {name}", base.arguments, env, probes))
    return launches


def kubernetes_secret(services: dict[str, Any]) -> Variables:
    """It has the keys that the manual gives it, with the values that Compose has."""
    manual = (ROOT / "docs/deployment.md").read_text()
    keys = re.findall(r"--from-literal=(\w+)=", manual)
    return {key: services["api"]["environment"][key] for key in keys}


def kustomize(secret: Variables) -> list[Launch]:
    base, folder = image(), DEPLOY / "kubernetes"
    kustomization = yaml.safe_load((folder / "kustomization.yaml").read_text())
    [config_map] = kustomization["configMapGenerator"]
    sources = {
        ("configMapRef", config_map["name"]): dict(x.split("=", 1) for x in config_map["literals"]),
        ("secretRef", "duehook"): secret,
    }
    files = ((folder / name).read_text() for name in kustomization["resources"])
    objects = (item for text in files for item in yaml.safe_load_all(text))
    launches = []
    for deployment in (item for item in objects if item["kind"] == "Deployment"):
        pod = deployment["spec"]["template"]
        [container] = pod["spec"]["containers"]
        env = dict(base.env)
        for [(kind, reference)] in (source.items() for source in container["envFrom"]):
            env |= sources[kind, reference["name"]]
        env |= {variable["name"]: variable["value"] for variable in container["env"]}
        probes = container_probes(container)
        probes.append((int(pod["metadata"]["annotations"]["prometheus.io/port"]), "/metrics"))
        name = f"Kustomize's {deployment['metadata']['name']}"
        launches.append(Launch(name, base.arguments, env, probes))
    return launches


def container_ports(container: dict[str, Any]) -> dict[str, int]:
    return {port["name"]: port["containerPort"] for port in container["ports"]}


def container_probes(container: dict[str, Any]) -> list[tuple[int, str]]:
    gets = (probe["httpGet"] for key, probe in container.items() if key.endswith("Probe"))
    return [(container_ports(container)[get["port"]], get["path"]) for get in gets]
