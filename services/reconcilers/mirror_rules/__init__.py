"""Mirrors what rules name.

A cluster's mirror follows the rules itself (`keeper`), and keeps a `ResourceMirror` record for each
resource. A rule's reconciler (`reconcile`) sums those up, and removes what is no longer wanted,
which must not wait for a cluster to answer. Each write of objects also writes their
`ResourceMirror`, so once that is marked for deletion no more can be stored.
"""
