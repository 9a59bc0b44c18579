"""Keeps a namespace's members from directing a release that has more rights than they do.

Helm applies and deletes whatever its Secrets in the release's namespace name, and they can write
those. `records` checks the Secrets before Helm runs, and `relay` shows Helm no others.
"""
