"""Many cameras, described in one file."""
