"""The markers, planters and searches of `test_marker_secrets.py`."""
