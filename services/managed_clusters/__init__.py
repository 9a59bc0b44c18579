"""Planning and reading clusters on a cloud."""
