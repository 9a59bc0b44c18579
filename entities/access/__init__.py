"""Accounts, tokens, sign-in and quotas."""
