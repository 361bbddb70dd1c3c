"""The way to a server: through which proxy, and trusting which certificates."""

import os
import ssl
import urllib.request
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from cotejar.core.errors import InputError


def is_this_machine(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    with suppress(ValueError):
        address = ip_address(host)
        address = getattr(address, "ipv4_mapped", None) or address
        # OLLAMA_HOST is often 0.0.0.0, since the server reads it too.
        return address.is_loopback or address.is_unspecified
    return host.rpartition(".")[2] == "localhost"


def proxy_for(url: str) -> str | None:
    """As the environment or the system's settings say, but never for this machine."""
    parts = urlsplit(url)
    if is_this_machine(url) or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxies = urllib.request.getproxies()
    source = parts.scheme if proxies.get(parts.scheme) else "all"
    proxy = proxies.get(source, "").strip()
    if not proxy or any(_is_in(parts.hostname or "", network) for network in proxies.get("no", "").split(",")):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    with suppress(ValueError):  # its message quotes the address, which may hold a password
        if (named := urlsplit(proxy)).scheme in ("http", "https") and named.hostname and named.port != 0:
            return proxy
    raise InputError(
        f"{source.upper()}_PROXY must be an HTTP proxy, such as http://proxy:3128; SOCKS is not supported. "
        f"To go without it, add {parts.hostname} to NO_PROXY."
    )


def _is_in(host: str, network: str) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(network.strip(), strict=False)
    return False


def trusted_certificates() -> ssl.SSLContext:
    """Those of SSL_CERT_FILE or SSL_CERT_DIR, else the system's."""
    import httpx2

    try:
        return httpx2.create_ssl_context()
    except OSError:
        raise InputError(
            f"SSL_CERT_FILE names {os.environ.get('SSL_CERT_FILE')}, which is no readable file of PEM certificates."
        ) from None
