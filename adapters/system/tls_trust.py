"""Checking servers' certificates alike on every Python."""

import ssl


def accepting_private_cas(context: ssl.SSLContext) -> ssl.SSLContext:
    """The chain, the dates and the host name are still checked, as curl and kubectl do.

    From Python 3.13, a default context also refuses a CA without `keyUsage` and a certificate
    without key identifiers, which is how many private CAs make them.
    """
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def client_context(*, verify: bool = True) -> ssl.SSLContext:
    """It trusts no authority yet. As in kubectl, an intermediate certificate may be one."""
    context = accepting_private_cas(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
