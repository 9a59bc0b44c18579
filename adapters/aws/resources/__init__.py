"""What a cluster owns in AWS: creating, finding and deleting it."""
