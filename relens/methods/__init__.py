"""Ways to adapt a model. Each is a module whose forward is its whole objective."""
