"""What a cluster owns in Google Cloud: creating, finding and deleting it."""
