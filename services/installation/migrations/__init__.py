"""Migrations from earlier database formats."""
