"""Amounts of CPU and GPU, and what the cluster can supply."""

import math
from dataclasses import dataclass
from pathlib import Path

import ray

from pavesearch.errors import InputError

_ROUNDING = 1e-6


@dataclass(frozen=True, slots=True)
class Resources:
    cpus: float = 0
    gpus: float = 0

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(self.cpus + other.cpus, self.gpus + other.gpus)

    def __sub__(self, other: "Resources") -> "Resources":
        return self + other * -1

    def __mul__(self, count: float) -> "Resources":
        return Resources(self.cpus * count, self.gpus * count)

    def slots_for(self, needs: "Resources") -> int:
        """How many units with these needs fit."""
        by_gpu = self.gpus / needs.gpus if needs.gpus else math.inf
        return max(0, math.floor(min(self.cpus / needs.cpus, by_gpu) + _ROUNDING))


def _from_ray(amounts: dict[str, float]) -> Resources:
    return Resources(amounts.get("CPU", 0), amounts.get("GPU", 0))


def cluster_total() -> Resources:
    return _from_ray(ray.cluster_resources())


def node_kinds(shared: bool) -> list[Resources]:
    """Every live node and, on a shared cluster, every kind of node that its autoscaler may launch."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [_from_ray(node) for node in nodes + (_launchable_nodes() if shared else [])]


def _launchable_nodes() -> list[dict[str, float]]:
    import yaml

    if reported := ray._private.state.state.get_cluster_config():
        return [dict(group.resources) for group in reported.node_group_configs if group.max_count]
    # The first-generation autoscaler reports nothing, but `ray up` leaves its settings on the head.
    launcher_file = Path("~/ray_bootstrap_config.yaml").expanduser()
    settings = yaml.safe_load(launcher_file.read_text()) if launcher_file.exists() else {}
    kinds = settings.get("available_node_types", {}).values()
    return [kind.get("resources", {}) for kind in kinds if kind.get("max_workers", 1)]


def require(needs: Resources, nodes: list[Resources]) -> None:
    """Refuse what no node could hold: Ray would leave it waiting for ever."""
    if not any(node.slots_for(needs) for node in nodes):
        cpus, gpus = max(node.cpus for node in nodes), max(node.gpus for node in nodes)
        raise InputError(
            f"A trial asks for {needs.cpus:g} CPU and {needs.gpus:g} GPU, but the nodes have at most "
            f"{cpus:g} CPU and {gpus:g} GPU. Lower --threads or --gpus."
        )
