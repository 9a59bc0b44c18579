"""The fields that serve records of any kind."""
