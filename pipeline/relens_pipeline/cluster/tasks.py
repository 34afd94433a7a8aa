"""What each step's pod needs."""

from kfp import dsl, kubernetes

from relens.config import ClusterConfig
from relens_components.pods import CA_FOLDER, CREDENTIALS, USER, pod_environment

_TRAINING, _ON_A_GPU, _SMALL = {"source-model", "train"}, {"score", "label"}, {"gate", "promote", "finish"}


def place(task: dsl.PipelineTask, step: str, cluster: ClusterConfig) -> None:
    trains = step in _TRAINING and cluster.scheduler == "local"
    small = step in _SMALL or (step in _TRAINING and not trains)  # Such a step only waits for its job.
    cpus, memory = ("1", "2Gi") if small else (str(cluster.cpus), f"{cluster.memory_gib}Gi")
    task.set_container_image(cluster.image).set_retry(2, backoff_duration="30s")
    task.set_cpu_request(cpus).set_cpu_limit(cpus).set_memory_request(memory).set_memory_limit(memory)
    for name, value in (pod_environment(cluster) | {"OMP_NUM_THREADS": cpus}).items():
        task.set_env_variable(name, value)
    kubernetes.use_secret_as_env(task, cluster.s3_secret, {name: name for name in CREDENTIALS})
    kubernetes.set_security_context(task, run_as_user=USER, run_as_group=USER, run_as_non_root=True)
    if cluster.ca_config_map:
        kubernetes.use_config_map_as_volume(task, cluster.ca_config_map, CA_FOLDER)
    if trains:
        kubernetes.empty_dir_mount(task, "shared-memory", "/dev/shm", "Memory", "4Gi")
    gpus = cluster.gpus * cluster.nodes if trains else min(cluster.gpus, step in _ON_A_GPU)
    if gpus:
        task.set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(int(gpus))
    for toleration in cluster.tolerations if trains or gpus else []:
        kubernetes.add_toleration(task, **toleration.model_dump())
