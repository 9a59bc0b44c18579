# For the machine that founds a cluster again, from a snapshot that the server sends.
snapshot=/var/lib/fleetgraph/snapshot.db

receive_snapshot() {
  [ ! -e $snapshot ] || return 0
  step "waiting for the snapshot"
  install -dm700 "${snapshot%/*}"
  python3 receive.py receiver.pem 0.0.0.0 6443 $snapshot
}
