"""Reads the objects that the chart renders as a cluster would."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stack import StackError

from .chart import Object
from .definitions import Launch, Variables, container_ports, container_probes, image


class Release:
    def __init__(self, objects: list[Object]) -> None:
        self.objects = objects
        self.pods = {
            deployment["metadata"]["name"]: deployment["spec"]["template"]
            for deployment in self.of_kind("Deployment")
        }

    def of_kind(self, kind: str) -> list[Object]:
        return [item for item in self.objects if item["kind"] == kind]

    def check_references(self) -> None:
        """A cluster accepts a selector that finds nothing, and so does a schema."""
        if faults := [*self._faults_of_scaling(), *self._faults_of_services()]:
            raise StackError("\n  ".join(["in the chart:", *faults]))

    def launches(self, label: str, secrets: dict[str, Variables]) -> list[Launch]:
        """The API node comes first."""
        base, launches = image(), []
        for name, pod in sorted(self.pods.items()):
            [container] = pod["spec"]["containers"]
            env = base.env | dict(_variables(container, secrets))
            probes = container_probes(container)
            probes.append((container_ports(container)["metrics"], "/metrics"))
            launches.append(Launch(f"Helm's {name} ({label})", base.arguments, env, probes))
        return launches

    def api_url(self) -> str:
        [service] = [item for item in self.of_kind("Service") if "clusterIP" not in item["spec"]]
        [port] = service["spec"]["ports"]
        host = "{name}.{namespace}.svc".format_map(service["metadata"])
        return f"http://{host}:{port['port']}".removesuffix(":80")

    def _selected(self, selector: Variables) -> set[str]:
        return {name for name, pod in self.pods.items() if _matches(selector, pod)}

    def _faults_of_scaling(self) -> Iterator[str]:
        budgets = self.of_kind("PodDisruptionBudget")
        covered = [self._selected(budget["spec"]["selector"]["matchLabels"]) for budget in budgets]
        autoscalers = self.of_kind("HorizontalPodAutoscaler")
        scaled = {autoscaler["spec"]["scaleTargetRef"]["name"] for autoscaler in autoscalers}
        for deployment in self.of_kind("Deployment"):
            name, spec = deployment["metadata"]["name"], deployment["spec"]
            if self._selected(spec["selector"]["matchLabels"]) != {name}:
                yield f"{name} does not select just its own pods"
            if {name} not in covered:
                yield f"{name} has no disruption budget of its own"
            if ("replicas" in spec) == (name in scaled):
                yield f"{name} must have either a count of replicas or an autoscaler"

    def _faults_of_services(self) -> Iterator[str]:
        reached: dict[str, set[str]] = {}
        for service in self.of_kind("Service"):
            [port] = service["spec"]["ports"]
            reached[port["targetPort"]] = self._selected(service["spec"]["selector"])
        if reached.get("http") != self._selected({"app.kubernetes.io/component": "api"}):
            yield "the Service does not lead to just the API nodes"
        for monitor in self.of_kind("ServiceMonitor"):
            [endpoint] = monitor["spec"]["endpoints"]
            scraped = [
                port["targetPort"]
                for service in self.of_kind("Service")
                if _matches(monitor["spec"]["selector"]["matchLabels"], service)
                for port in service["spec"]["ports"]
                if port["name"] == endpoint["port"]
            ]
            if scraped != ["metrics"] or reached["metrics"] != set(self.pods):
                yield "the ServiceMonitor does not lead to every node's metrics"


def _matches(selector: Variables, item: Object) -> bool:
    labels: Variables = item["metadata"]["labels"]
    return selector.items() <= labels.items()


def _variables(
    container: dict[str, Any], secrets: dict[str, Variables]
) -> Iterator[tuple[str, str]]:
    for variable in container["env"]:
        if "value" in variable:
            yield variable["name"], variable["value"]
            continue
        reference = variable["valueFrom"]["secretKeyRef"]
        secret, key = secrets.get(reference["name"], {}), reference["key"]
        if key in secret:
            yield variable["name"], secret[key]
        elif not reference["optional"]:
            raise StackError(f"the chart needs {key} in the Secret {reference['name']}")
