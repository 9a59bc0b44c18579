"""Gives Services their VPN addresses."""
