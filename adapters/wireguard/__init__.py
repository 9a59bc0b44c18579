"""A gateway's side of the VPN: WireGuard, nftables and dnsmasq, driven through their programs."""
