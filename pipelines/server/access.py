"""Who may use the server: whoever has its key, or without one the programs on this machine."""

import hmac
import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from ...errors import ConfigError
from .errors import ApiError

KEY_VARIABLE = "BEAMSCRIBE_API_KEY"


def is_loopback(host: str) -> bool:
    """Say whether an address, or the name `localhost`, is reachable from this machine alone. No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_address(host: str, key: str) -> None:
    """Refuse to serve other machines without a key."""
    if not key and not is_loopback(host):
        raise ConfigError(f"--host {host}: other machines could reach it. Put a secret key in {KEY_VARIABLE}.")


def check_caller(headers: Mapping[str, str], key: str) -> None:
    """Refuse a request without the right key. If there is none, refuse those that a foreign web page has sent."""
    if key:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode("latin-1"), key.encode()):
            raise ApiError(401, "invalid_api_key", "The API key is wrong or missing.")
    # A browser names the page in Origin. A page whose own name has been pointed at this machine shows in Host.
    elif not (_is_local("//" + headers.get("host", "localhost")) and _is_local(headers.get("origin", "//localhost"))):
        message = f"Only requests from and to localhost are served without a key. Set {KEY_VARIABLE} on the server."
        raise ApiError(403, "permission_denied", message)


def _is_local(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False
