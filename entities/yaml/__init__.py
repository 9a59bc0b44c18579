"""Reading and writing YAML, within limits."""
