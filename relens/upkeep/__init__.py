"""Looking after a store that many runs write to."""
