"""TorchServe as an export target."""
