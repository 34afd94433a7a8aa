"""The steps of a run. Each reads the run's record, does its work unless the store has the result, and adds to it."""
