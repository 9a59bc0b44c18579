"""OpenID Connect providers."""


class Issuers:
    pass
