"""Signs the JWTs with which a client proves that it holds a private key."""

import base64

import jwt
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key

_CURVE_ALGORITHMS = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}


class SigningKey:
    """Raises ValueError, quoting nothing, if the text holds no usable key."""

    def __init__(self, pem: str) -> None:
        try:
            key = load_pem_private_key(pem.encode(), password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise ValueError("The secret must hold a private key in PEM form, without a passphrase.") from None
        self._key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey
        if isinstance(key, rsa.RSAPrivateKey) and key.key_size >= 2048:
            self._key, self.algorithm = key, "RS256"
        elif isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in _CURVE_ALGORITHMS:
            self._key, self.algorithm = key, _CURVE_ALGORITHMS[key.curve.name]
        else:
            raise ValueError("The private key must be RSA of at least 2048 bits, or on P-256, P-384 or P-521.")
        self._headers: dict[str, str] = {}

    def name_certificate(self, pem: str) -> None:
        """Microsoft Entra finds the key by its certificate's thumbprint, and documents PS256 to go with it."""
        try:
            chain = x509.load_pem_x509_certificates(pem.encode())
            own = next(each for each in chain if each.public_key() == self._key.public_key())
        except (ValueError, StopIteration, UnsupportedAlgorithm, x509.InvalidVersion):
            raise ValueError("The certificate in the secret is malformed, or belongs to another key.") from None
        self._headers["x5t#S256"] = base64.urlsafe_b64encode(own.fingerprint(hashes.SHA256())).decode().rstrip("=")
        self.algorithm = self.algorithm.replace("RS", "PS")

    def sign(self, claims: dict[str, str | int | None], key_id: str | None = None) -> str:
        headers = self._headers | ({"kid": key_id} if key_id else {})
        stated = {name: value for name, value in claims.items() if value}
        return jwt.encode(stated, jwt.Key.load(self._key, self.algorithm), self.algorithm, headers)
