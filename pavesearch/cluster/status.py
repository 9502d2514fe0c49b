"""Who holds what on a cluster. Looking starts no actor and takes no share."""

import os
from dataclasses import dataclass
from typing import Any

from pavesearch.cluster.connect import NAMESPACE, connected

_ANSWER_SECONDS = 10


@dataclass(frozen=True)
class ClusterStatus:
    summary: str
    studies: list[dict[str, str | float]]  # by column heading


def read_status(address: str | None) -> ClusterStatus:
    with connected(address or os.environ.get("RAY_ADDRESS") or "auto"):
        import ray

        from pavesearch.cluster.resources import cluster_total
        from pavesearch.cluster.shares import SHARES_NAME
        from pavesearch.cluster.store import STORE_NAME

        total, nodes = cluster_total(), sum(node["Alive"] for node in ray.nodes())
        leases, matrices = _ask(SHARES_NAME, "overview") or [], _ask(STORE_NAME, "contents") or {}
    studies = []
    for lease, share in sorted(leases, key=lambda each: (each[0].user, each[0].study)):
        parts = {"held": lease.holding, "waiting": lease.demand - lease.holding, "share": share}
        cpus = {f"CPUs {name}": max(round(part.cpus), 0) for name, part in parts.items()}
        gpus = {f"GPUs {name}": max(round(part.gpus, 2), 0) for name, part in parts.items()}
        studies.append({"User": lease.user, "Study": lease.study, **cpus, **(gpus if total.gpus else {})})
    summary = (
        f"Nodes: {nodes}. CPUs: {total.cpus:g}. GPUs: {total.gpus:g}. Studies running: {len(studies)}. "
        f"Matrices in the store: {len(matrices)} ({sum(matrices.values()) / 2**20:,.1f} MiB)."
    )
    return ClusterStatus(summary, studies)


def _ask(actor: str, method: str) -> Any:
    import ray

    try:
        handle = ray.get_actor(actor, namespace=NAMESPACE)
        return ray.get(getattr(handle, method).remote(), timeout=_ANSWER_SECONDS)
    except (ValueError, ray.exceptions.RayError):  # no study has needed it yet, or it is being replaced
        return None
