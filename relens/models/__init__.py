"""Detectors, their losses and their pretrained weights."""
