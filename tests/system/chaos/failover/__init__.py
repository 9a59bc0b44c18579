"""The parts of the experiment in `tests/system/chaos/test_failover.py`."""
