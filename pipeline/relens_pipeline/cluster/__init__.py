"""Running on Kubeflow."""
