"""Webhooks: which events go to which receiver, and in what form."""
