"""A run's settings."""

from relens.config.layers import describe, gpu_count, load_config
from relens.config.settings import (
    DAB_SIZES,
    ClusterConfig,
    Config,
    DataConfig,
    GateConfig,
    ModelConfig,
    Schedule,
)

__all__ = [
    "DAB_SIZES",
    "ClusterConfig",
    "Config",
    "DataConfig",
    "GateConfig",
    "ModelConfig",
    "Schedule",
    "describe",
    "gpu_count",
    "load_config",
]
