"""Amazon Web Services: its blocks in provider secrets, clusters and pools, and their rules."""
