"""The commands that work on records of any kind."""
