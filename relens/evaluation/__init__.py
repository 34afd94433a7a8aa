"""Measuring detections and judging a candidate."""
