"""Sends each webhook's deliveries."""
