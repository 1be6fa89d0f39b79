"""The certificate authorities that the HTTP client trusts."""

import os
import ssl
from functools import lru_cache

from ..sdk.errors import NodeError

VARIABLES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
"""OpenSSL reads the first in place of the system's file. The second adds to what is trusted."""


def tls_context() -> ssl.SSLContext:
    """The files are read at the first call that succeeds, and not again."""
    return _trusting(tuple((name, path) for name in VARIABLES if (path := os.environ.get(name))))


@lru_cache(maxsize=1)
def _trusting(files: tuple[tuple[str, str], ...]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    # From 3.13, Python refuses many a private authority that Node.js, curl and browsers accept.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # OpenSSL passes over a bad SSL_CERT_FILE in silence, so that one is loaded here too.
    for variable, path in files:
        try:
            context.load_verify_locations(path)
        except OSError as error:
            is_malformed = isinstance(error, ssl.SSLError)
            cause = "it is not a file of PEM certificates" if is_malformed else error.strerror
            raise NodeError(
                f"{variable} names {path}, which cannot be used: {cause}", details={"code": "ETLS"}
            ) from None
    return context
