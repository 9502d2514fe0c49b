"""Who holds what on a cluster. Looking starts no actor and takes no share."""

import os
from dataclasses import dataclass
from typing import Any

from pavesearch.cluster.connect import NAMESPACE, connected

STUDY_COLUMNS = (
    "User",
    "Study",
    "CPUs held",
    "CPUs waiting",
    "CPU share",
    "GPUs held",
    "GPUs waiting",
    "GPU share",
)
_ANSWER_SECONDS = 10


@dataclass(frozen=True)
class ClusterStatus:
    summary: str
    studies: list[tuple[str, ...]]  # as text, under STUDY_COLUMNS


def read_status(address: str | None) -> ClusterStatus:
    with connected(address or os.environ.get("RAY_ADDRESS") or "auto"):
        import ray

        from pavesearch.cluster.resources import cluster_total
        from pavesearch.cluster.shares import SHARES_NAME
        from pavesearch.cluster.store import STORE_NAME

        total, nodes = cluster_total(), sum(node["Alive"] for node in ray.nodes())
        leases, matrices = _ask(SHARES_NAME, "overview") or [], _ask(STORE_NAME, "contents") or {}
    studies = []
    for lease, share in leases:
        waiting = lease.demand - lease.holding
        amounts = (lease.holding.cpus, waiting.cpus, share.cpus, lease.holding.gpus, waiting.gpus, share.gpus)
        studies.append((lease.user, lease.study, *(f"{max(round(amount, 2), 0):g}" for amount in amounts)))
    summary = (
        f"Nodes: {nodes}. CPUs: {total.cpus:g}. GPUs: {total.gpus:g}. Studies running: {len(studies)}. "
        f"Matrices in the store: {len(matrices)} ({sum(matrices.values()) / 2**20:,.1f} MiB)."
    )
    return ClusterStatus(summary, sorted(studies))


def _ask(actor: str, method: str) -> Any:
    import ray

    try:
        handle = ray.get_actor(actor, namespace=NAMESPACE)
        return ray.get(getattr(handle, method).remote(), timeout=_ANSWER_SECONDS)
    except (ValueError, ray.exceptions.RayError):  # no study has needed it yet, or it is being replaced
        return None
