"""The objects that run a hosted control plane in its host cluster."""
