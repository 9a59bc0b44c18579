"""Input past each limit of `docs/limits.md`, and the capped server that it is sent to."""
