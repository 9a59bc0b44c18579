"""Input past each limit of `docs/reference/limits.md`, and the capped server that it is sent to."""
