"""Readers of labels. Each has a `read` that takes a `DataSet`, and returns None if it is not in that format."""
