"""Asking for a cluster's restore, or for the revival of a deleted one."""
