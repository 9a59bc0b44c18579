"""VPNs, their addresses, devices and gateways."""
