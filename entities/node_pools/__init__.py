"""Node pools and their autoscaling."""
