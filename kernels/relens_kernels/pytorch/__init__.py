"""The PyTorch form of each operator, a piece at a time. Products are in place or have `out=`, which autocast skips."""
