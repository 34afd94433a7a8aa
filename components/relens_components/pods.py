"""What a pod needs to reach the store. The steps' pods and the training job's both take it from here."""

import os

from relens.config import ClusterConfig
from relens.errors import InputError
from relens.store.bucket import CA_BUNDLE, ENDPOINT
from relens_components.processes import ALLOCATOR

USER = 10001
CREDENTIALS = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"
CA_FOLDER = "/etc/relens/ca"


def pod_environment(cluster: ClusterConfig) -> dict[str, str]:
    """Everything but the credentials, which come from the secret."""
    environment = ALLOCATOR | {"HF_HUB_OFFLINE": "1"}
    if endpoint := cluster.s3_endpoint or os.environ.get(ENDPOINT):
        if "@" in endpoint:
            raise InputError(f"{ENDPOINT} must not hold credentials.")
        environment[ENDPOINT] = endpoint
    return environment | ({CA_BUNDLE: f"{CA_FOLDER}/ca.crt"} if cluster.ca_config_map else {})
