"""Generators of odd requests, and the sealed server that they are sent to."""
