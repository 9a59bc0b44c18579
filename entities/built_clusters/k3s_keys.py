"""Where k3s looks for authorities that it did not make itself."""

from entities.built_clusters.pki import ClusterPki


def key_files(pki: ClusterPki) -> dict[str, str]:
    """Text by path, below the server's `tls` folder. They must be there before its first start."""
    authorities = {
        "server-ca": pki.server_ca,
        "client-ca": pki.client_ca,
        "request-header-ca": pki.front_proxy_ca,
        "etcd/server-ca": pki.etcd_ca,
        "etcd/peer-ca": pki.etcd_peer_ca,
    }
    files = {"service.key": pki.service_account_key}
    for name, pair in authorities.items():
        files |= {f"{name}.crt": pair.certificate, f"{name}.key": pair.key}
    return files
