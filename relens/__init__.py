"""Adapt a vehicle detector to a new camera from its unlabelled footage."""
