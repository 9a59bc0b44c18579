"""One port for plain HTTP and for TLS. kubectl sends no token without TLS, so a server that has no
certificate answers it with one from the installation's CA."""
