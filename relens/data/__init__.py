"""Reading users' files, and the snapshots that they become."""
