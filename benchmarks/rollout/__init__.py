"""The CPU of a fleet release's rollout, beside that of running `helm upgrade` for each cluster."""
