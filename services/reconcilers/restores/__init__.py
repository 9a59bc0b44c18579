"""Restores a built cluster, in place of its usual reconciler.

The first steps touch nothing, and a failure there refuses the restore. The others replace the
control plane, and differ by what runs it.
"""
