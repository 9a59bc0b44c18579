"""Security headers: a page loads only from this server, and other sites cannot embed it."""

COMMON_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), geolocation=(), microphone=(), payment=(), usb=()",
}
SECURE_CONTEXT_HEADERS = {"Cross-Origin-Opener-Policy": "same-origin"}
"""Over plain HTTP to another machine, browsers ignore these and log an error."""
HTTPS_HEADERS = SECURE_CONTEXT_HEADERS | {"Strict-Transport-Security": f"max-age={180 * 24 * 3600}"}

_DIRECTIVES = {
    "default-src": "'none'",
    "script-src": "'self'",
    "style-src": "'self'",
    "img-src": "'self' data:",
    "font-src": "'self' data:",
    "connect-src": "'self'",
    "worker-src": "'self'",
    "form-action": "'self'",
    "base-uri": "'none'",
    "frame-ancestors": "'none'",
}


def _policy(directives: dict[str, str]) -> dict[str, str]:
    text = "; ".join(f"{name} {sources}" for name, sources in directives.items())
    return {"Content-Security-Policy": text}


STRICT_POLICY = _policy(_DIRECTIVES)
# GraphiQL's editor writes style elements and attributes, and takes no nonce.
GRAPHIQL_POLICY = _policy(_DIRECTIVES | {"style-src": "'self' 'unsafe-inline'"})
