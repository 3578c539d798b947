"""Who may call: API keys and cross-origin requests. Both are decided before the body is read."""

import hashlib
import hmac

from limbal.errors import BadRequest, Unauthorized
from limbal.schemas.records import ACCEPTABLE_HEADER, SCORE_HEADER
from limbal.service.exchange import Exchange
from limbal.service.responses import Header, Response
from limbal.settings import Settings

PROTECTED_PREFIXES = ("/v1/", "/metrics")
EXPOSED_HEADERS = f"Content-Disposition, {ACCEPTABLE_HEADER}, {SCORE_HEADER}, Retry-After, X-Request-ID".encode()
PREFLIGHT_HEADERS = [
    (b"access-control-allow-methods", b"GET, POST"),
    (b"access-control-allow-headers", b"Authorization, Content-Encoding, Content-Type, X-Request-ID"),
    (b"access-control-max-age", b"600"),
]


class AccessPolicy:
    def __init__(self, settings: Settings) -> None:
        # Digests have one length, so the time of a comparison does not reveal a key's.
        self._key_digests = [
            hashlib.sha256(key.get_secret_value().encode()).digest() for key in settings.api_keys or ()
        ]
        self._origins = {origin.encode() for origin in settings.cors_origins}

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
        if self._key_digests and path.startswith(PROTECTED_PREFIXES) and not self._has_valid_key(exchange):
            raise Unauthorized("Send a valid API key as `Authorization: Bearer KEY`.")
        return None

    def _has_valid_key(self, exchange: Exchange) -> bool:
        scheme, _, key = exchange.headers.get(b"authorization", b"").partition(b" ")
        digest = hashlib.sha256(key.strip()).digest()
        match_count = sum(hmac.compare_digest(digest, key_digest) for key_digest in self._key_digests)
        return match_count > 0 and scheme.lower() == b"bearer"
