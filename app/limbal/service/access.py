"""Who may call: API keys and cross-origin requests. Both are decided before the body is read."""

import hashlib
import hmac
import ipaddress
import re

from limbal.errors import BadRequest, ConfigurationError, Forbidden, Unauthorized
from limbal.schemas.options import FRAME_COUNT_HEADER
from limbal.schemas.records import ACCEPTABLE_HEADER, SCORE_HEADER
from limbal.service.exchange import Exchange
from limbal.service.responses import Header, Response
from limbal.settings import Settings

PROTECTED_PREFIXES = ("/v1/", "/metrics")
EXPOSED_HEADERS = ", ".join(
    ["Content-Disposition", ACCEPTABLE_HEADER, SCORE_HEADER, FRAME_COUNT_HEADER, "Retry-After", "X-Request-ID"]
).encode()
PREFLIGHT_HEADERS = [
    (b"access-control-allow-methods", b"DELETE, GET, POST"),
    (b"access-control-allow-headers", b"Authorization, Content-Encoding, Content-Type, X-Request-ID"),
    (b"access-control-max-age", b"600"),
]


def check_gallery_exposure(settings: Settings) -> None:
    """Raises if anyone but this host's programs could use the gallery without a key."""
    if settings.gallery and not settings.api_keys:
        if not _is_loopback(settings.host):
            raise ConfigurationError("With LIMBAL_GALLERY, a LIMBAL_HOST other than loopback needs LIMBAL_API_KEYS.")
        if "*" in settings.cors_origins:
            raise ConfigurationError("With LIMBAL_GALLERY, LIMBAL_CORS_ORIGINS=* needs LIMBAL_API_KEYS.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class AccessPolicy:
    def __init__(self, settings: Settings) -> None:
        # Digests have one length, so the time of a comparison does not reveal a key's.
        self._key_digests = [
            hashlib.sha256(key.get_secret_value().encode()).digest() for key in settings.api_keys or ()
        ]
        self._key_names = settings.api_key_names or [""] * len(self._key_digests)
        self._origins = {origin.encode() for origin in settings.cors_origins}
        self._has_gallery = bool(settings.gallery)

    def build_cors_headers(self, exchange: Exchange) -> list[Header]:
        origin = b"*" if b"*" in self._origins else exchange.headers.get(b"origin", b"")
        if origin not in self._origins:
            return []
        return [
            (b"access-control-allow-origin", origin),
            (b"access-control-expose-headers", EXPOSED_HEADERS),
            (b"vary", b"Origin"),
        ]

    def check_request(self, exchange: Exchange) -> Response | None:
        """Return the response to a preflight request, which carries no key; raise if the request is not allowed."""
        method, path = exchange.scope["method"], exchange.scope["path"]
        if self._origins and method == "OPTIONS" and b"access-control-request-method" in exchange.headers:
            if not self.build_cors_headers(exchange):
                raise BadRequest("The Origin is not in LIMBAL_CORS_ORIGINS.")
            return Response(200, PREFLIGHT_HEADERS)
        if self._has_gallery and path.startswith("/v1/"):
            self._check_site(exchange)
        if self._key_digests and path.startswith(PROTECTED_PREFIXES):
            exchange.key_name = self._authenticate_key(exchange)
        return None

    def _check_site(self, exchange: Exchange) -> None:
        """Any page can make a browser post a form to loopback, or point a name of its own there and read responses."""
        host, origin = exchange.headers.get(b"host", b""), exchange.headers.get(b"origin")
        if not self._key_digests and not _is_loopback(re.sub(r":\d*$", "", host.decode("latin-1")).strip("[]")):
            raise Forbidden("With a gallery and no LIMBAL_API_KEYS, the Host must be localhost or a loopback address.")
        # A browser sends Sec-Fetch-Site only over HTTPS or to loopback.
        if site := exchange.headers.get(b"sec-fetch-site"):
            is_own_page = site in (b"same-origin", b"none")
        else:
            is_own_page = origin is None or origin.partition(b"://")[2] == host
        if not is_own_page and not self.build_cors_headers(exchange):
            raise Forbidden("With a gallery, the Origin of another site must be in LIMBAL_CORS_ORIGINS.")

    def _authenticate_key(self, exchange: Exchange) -> str:
        """The name of the request's key; empty if keys have no names."""
        scheme, _, key = exchange.headers.get(b"authorization", b"").partition(b" ")
        digest = hashlib.sha256(key.strip()).digest()
        matches = [hmac.compare_digest(digest, key_digest) for key_digest in self._key_digests]
        if not any(matches) or scheme.lower() != b"bearer":
            raise Unauthorized("Send a valid API key as `Authorization: Bearer KEY`.")
        return self._key_names[matches.index(True)]
