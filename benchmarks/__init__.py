"""Measurements of the running product. docs/operating/performance.md holds their figures."""
