"""What the owners of rollouts share."""
