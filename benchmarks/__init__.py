"""Measurements of the running product. docs/performance.md holds their figures."""
