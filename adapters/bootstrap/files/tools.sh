# What boot.sh and the join command both work with.
export HOME=/root DEBIAN_FRONTEND=noninteractive
arch=$(uname -m | sed 's/x86_64/amd64/;s/aarch64/arm64/')
work=$(mktemp -d)

say() { echo "fleetgraph: $*"; }
step() { doing=$*; say "$*"; }
has() { command -v "$1" >/dev/null; }

# retry TIMES COMMAND...
retry() {
  local left=$1
  shift
  until "$@"; do
    ((--left)) || return 1
    sleep "${RETRY_SECONDS:-5}"
  done
}

# download HOST/PATH NAME
download() {
  retry 12 curl -fsSL --connect-timeout 10 -m 600 -o "$work/$2" "${DOWNLOAD_MIRROR:-https:/}/$1"
}

# verified HOST/PATH NAME [HOST/PATH of its checksum]
verified() {
  download "$1" "$2"
  download "${3:-$1.sha256}" sums
  grep -q "$(sha256sum <"$work/$2" | cut -c-64)" "$work/sums" || { say "$1 has a wrong checksum"; false; }
}

packages() {
  retry 12 apt-get -qq update
  retry 12 apt-get -qqy -o DPkg::Lock::Timeout=60 install "$@" >/dev/null
}
