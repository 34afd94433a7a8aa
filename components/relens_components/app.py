"""Training as a TorchX app: one replica for each node, which runs that node's ranks. Describing it needs no cluster."""

import os
import sys
from pathlib import Path
from typing import Any

from torchx import specs
from torchx.specs.overlays import JOIN, set_overlay

from relens.config import ClusterConfig, gpu_count
from relens.errors import InputError
from relens.training.job import Job
from relens_components.processes import ALLOCATOR

ROLE = "node"
_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def ranks_per_node(job: Job) -> int:
    cluster, most = job.config.cluster, min(job.schedule.crops())
    here = cluster.scheduler == "local"
    gpus = gpu_count() // cluster.nodes if here else cluster.gpus
    ranks = job.schedule.processes or max(1, min(gpus, most) if here else gpus)
    if ranks > gpus and (gpus or (here and gpu_count())):
        raise InputError(f"The config asks for {ranks} training processes on a node that has {gpus} GPUs.")
    if ranks * cluster.nodes > most:
        raise InputError(
            f"A batch of {job.schedule.batch} is too small for {ranks * cluster.nodes} training processes."
        )
    return ranks


def training_app(store: str, job: Job, blob: str, folder: Path) -> tuple[specs.AppDef, str, dict[str, Any]]:
    """The app, its scheduler and that scheduler's options. `blob` holds the job, and `folder` is for its logs."""
    cluster, ranks = job.config.cluster, ranks_per_node(job)
    role = specs.Role(ROLE, image="", entrypoint=sys.executable, env=dict(ALLOCATOR), num_replicas=cluster.nodes)
    if cluster.scheduler == "local":
        # The ranks meet through a file, because torchrun's rendezvous would listen on every network interface.
        meeting, launcher = f"file://{folder / 'rendezvous'}", str(os.getpid())
        role.env |= {"GLOO_SOCKET_IFNAME": _LOOPBACK, "NCCL_SOCKET_IFNAME": _LOOPBACK}
        scheduler, options = "local_cwd", dict[str, Any](log_dir=str(folder))
    else:
        meeting, launcher = specs.macros.rank0_env, "lease"
        role.resource = specs.Resource(cpu=cluster.cpus, gpu=cluster.gpus, memMB=cluster.memory_gib * 1024)
        scheduler, options = cluster.scheduler, {"partition": cluster.queue, "job_dir": str(folder)}
    if cluster.scheduler == "kubernetes":
        _as_pod(role, cluster)
        options = {"namespace": cluster.namespace, "queue": cluster.queue or "default", "reserved_memmb": 0}
    # TorchX expands ${...} in arguments, so the user's paths have their dollars doubled.
    place = [specs.macros.replica_id, str(cluster.nodes), str(ranks), meeting, launcher]
    role.args = ["-P", "-m", "relens_components.worker", store.replace("$", "$$"), blob, *place]
    return specs.AppDef("relens-train", roles=[role]), scheduler, options


def _as_pod(role: specs.Role, cluster: ClusterConfig) -> None:
    from relens_components.pods import CA_FOLDER, USER, pod_environment

    role.image, role.entrypoint, role.env = cluster.image, "python3", pod_environment(cluster)
    container: dict[str, Any] = {
        "envFrom": [{"secretRef": {"name": cluster.s3_secret}}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec: dict[str, Any] = {
        "automountServiceAccountToken": False,
        "securityContext": {"runAsNonRoot": True, "runAsUser": USER, "seccompProfile": {"type": "RuntimeDefault"}},
        "tolerations": [one.model_dump(exclude_none=True) for one in cluster.tolerations],
    }
    if cluster.ca_config_map:
        spec["volumes"] = [{"name": "ca", "configMap": {"name": cluster.ca_config_map}}]
        # This list replaces TorchX's, whose one item is the shared memory.
        container["volumeMounts"] = [{"name": "dshm", "mountPath": "/dev/shm"}, {"name": "ca", "mountPath": CA_FOLDER}]
    # Each replica's container has a name of its own, so it is found by its image.
    spec[JOIN("containers", on="image")] = [{"image": cluster.image, **container}]
    set_overlay(role, "kubernetes", "V1Pod", {"spec": spec})
