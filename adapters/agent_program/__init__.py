"""The agent, which runs inside a cluster on a stock Python image.

This package is zipped and handed out as it stands, so it imports only the standard library and,
by relative imports, itself. The server uses `tunnel`, `pipes` and `messages` for its own end.
"""
