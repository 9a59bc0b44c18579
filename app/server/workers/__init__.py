"""`serve --workers N`: a leader and N members, each of which is a whole server.

The leader holds the data directory, the embedded database and the port. It accepts connections and
passes their descriptors to the members in turn. A shared listener would let one member take most
of them, and SO_REUSEPORT spreads them only by chance, only on Linux, and drops those that wait for
a member when it dies.

Members are new interpreters, not forks, because a replacement starts when the leader already has
threads, and a pipe whose closing must end mongod.
"""
