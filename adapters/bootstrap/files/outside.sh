# The start of the join command, after the tools. The machine is somebody's own, so nothing on it
# is ever reset.
finish() {
  local status=$?
  rm -rf "$work"
  if [ $status = 0 ]; then say "joined"; else say "FAILED while ${doing:-starting}"; fi
}
trap finish EXIT

step "checking the machine"
for mark in /etc/kubernetes/kubelet.conf /var/lib/rancher/k3s/agent; do
  if [ -e $mark ]; then
    say "this machine is a node already ($mark exists); take it out of its cluster first"
    exit 1
  fi
done
has curl || packages curl ca-certificates
