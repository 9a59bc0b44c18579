"""Joining a VPN, and running its gateway."""
