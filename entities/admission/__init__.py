"""Admission plugins, which may change or refuse a cluster before it is written."""
