"""Finds what is wrong in a fleet, from the database alone."""
