"""The parts of the experiment in `tests/chaos/test_failover.py`."""
