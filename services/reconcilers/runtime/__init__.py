"""What every reconciler runs on."""
