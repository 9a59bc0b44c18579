"""The commands for a release's revisions."""
