"""Who may use the server."""

import hashlib
import hmac
import ipaddress
import os
import re
from dataclasses import dataclass
from pathlib import Path

from mmsi.errors import Refusal

TOKEN_VARIABLE = "MMSI_TOKEN"


@dataclass(frozen=True, slots=True)
class Token:
    """Only its digest is kept, since Ray stores what a deployment is built from."""

    digest: bytes

    @classmethod
    def of(cls, secret: str) -> "Token":
        return cls(hashlib.sha256(secret.encode()).digest())

    def admits(self, authorization: str) -> bool:
        scheme, _, offered = authorization.partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(Token.of(offered.strip()).digest, self.digest)


def read_token(file: str | None = None) -> Token | None:
    """Removes the token from the environment, so that Ray's processes and the decoders do not inherit it."""
    secret, source = os.environ.pop(TOKEN_VARIABLE, "").strip(), TOKEN_VARIABLE
    if file is not None:
        try:
            secret, source = Path(file).expanduser().read_text("utf-8-sig").strip(), f"--token-file {file}"
        except (OSError, UnicodeDecodeError) as error:
            raise Refusal(f"--token-file {file} cannot be read as UTF-8 text ({type(error).__name__}).") from error
    elif not secret:
        return None
    if not re.fullmatch(r"[!-~]+", secret):
        raise Refusal(f"{source} must hold one word of ASCII characters. Make one with `openssl rand -hex 32`.")
    return Token.of(secret)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
