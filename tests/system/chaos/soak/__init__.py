"""The load and the gauges of `test_soak.py`."""
