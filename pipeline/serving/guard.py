"""What every request passes first: who may ask."""

import base64
import binascii
import hmac
import re
from functools import lru_cache
from ipaddress import ip_address

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from pipeline.serving_files import API_KEY

_FORWARDING = re.compile(rb"forwarded|^via$|-ip$")
_OWN_NAME = re.compile(rb"(?i)(localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)(:\d+)?")
# Makes a browser ask for the key, as a password.
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="recmill"'}
# Their responses contain no data.
_HEALTH_PATHS = frozenset({"/healthz", "/livez", "/readyz"})
_KEY_REQUIRED = f"send the service's {API_KEY} as a bearer token or in the X-API-Key header"
_LOOPBACK_ONLY = f"only loopback requests are served, because {API_KEY} is not set"


class Guard:
    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app, self._key = app, key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        if not self._is_authorized(scope, headers):
            message = _KEY_REQUIRED if self._key else _LOOPBACK_ONLY
            return await JSONResponse({"error": message}, 401, _CHALLENGE)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _is_authorized(self, scope: Scope, headers: dict[bytes, bytes]) -> bool:
        if not self._key:
            return _is_local(scope, headers)
        # A reverse proxy on this host is a loopback peer too, so loopback does not replace the key.
        return self._has_key(headers) or (
            scope["path"] in _HEALTH_PATHS and _is_local(scope, headers)
        )

    def _has_key(self, headers: dict[bytes, bytes]) -> bool:
        scheme, _, offered = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"basic":
            try:
                offered = base64.b64decode(offered).partition(b":")[2]
            except binascii.Error:
                return False
        offered = headers.get(b"x-api-key", offered)
        return hmac.compare_digest(offered, self._key)


def _is_local(scope: Scope, headers: dict[bytes, bytes]) -> bool:
    """Return whether the peer and the `Host` header are loopback; the latter stops DNS rebinding.

    With a forwarding header, the server may have replaced the peer address by an unverified one.
    """
    return (
        _is_loopback((scope.get("client") or [""])[0])
        and not any(map(_FORWARDING.search, headers))
        and _OWN_NAME.fullmatch(headers.get(b"host", b"localhost")) is not None
    )


@lru_cache(256)
def _is_loopback(address: str) -> bool:
    try:
        return ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False
