"""One thin KFP component for each step, and the TorchX job."""
