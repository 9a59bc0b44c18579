"""Setting agents up, signing them in and keeping their tunnels."""
