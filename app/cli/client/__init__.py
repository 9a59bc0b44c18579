"""The working parts of the commands that call the public API."""
