"""Fleet releases and their rollouts."""
