"""VPNs, their devices and their gateways."""
