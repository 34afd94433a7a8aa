"""Where snapshots, runs and each camera's model versions are kept."""

DEFAULT_STORE = "relens-store"
