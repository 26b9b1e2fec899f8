"""The certificate authorities that the user trusts, gathered for a sandbox or an image."""

import contextlib
import hashlib
import os
import re
import ssl
import struct
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from harness.support.errors import InvalidFile
from harness.support.files import read_text

# Each names a file of certificates, for one program or another.
VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "JULIA_SSL_CA_ROOTS_PATH",
)
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
)
_MACOS_KEYCHAINS = (
    "/Library/Keychains/System.keychain",
    "/System/Library/Keychains/SystemRootCertificates.keychain",
)
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def trusted(more: Iterable[str] = ()) -> str:
    """One PEM text with the certificates of the system, of VARIABLES and of the files `more`.

    Only certificates are taken, since a file of them may also hold a private key.
    """
    names = [*_SYSTEM_BUNDLES, *more]
    names += [os.environ.get(variable, "") for variable in VARIABLES]
    files = {Path(name).expanduser() for name in names if name}
    for folder in os.environ.get("SSL_CERT_DIR", "").split(os.pathsep):
        if folder:
            files.update(Path(folder).glob("*.[0-9]"))  # the names that OpenSSL looks for
    found: set[str] = set()
    for file in files:
        with contextlib.suppress(InvalidFile):  # OpenSSL too passes over a missing one
            found.update(_CERTIFICATE.findall(read_text(file)))
    if sys.platform == "darwin":  # macOS keeps its authorities in keychains, and in no PEM file
        with contextlib.suppress(OSError):
            command = ["security", "find-certificate", "-a", "-p", *_MACOS_KEYCHAINS]
            listing = subprocess.run(command, capture_output=True, text=True).stdout
            found.update(_CERTIFICATE.findall(listing))
    return "".join(f"{certificate}\n" for certificate in sorted(found))


def java_trust_store(bundle: str) -> bytes:
    """The certificates as a JKS file. Java reads no PEM, and keytool takes one at a time."""

    def text(value: str) -> bytes:
        return struct.pack(">H", len(value)) + value.encode()

    certificates = []
    for block in bundle.split(ssl.PEM_FOOTER)[:-1]:
        with contextlib.suppress(ValueError):  # a damaged one must not stop every port's image
            certificates.append(ssl.PEM_cert_to_DER_cert(f"{block.strip()}\n{ssl.PEM_FOOTER}"))
    body = struct.pack(">III", 0xFEEDFEED, 2, len(certificates))
    for alias, der in enumerate(certificates):
        body += struct.pack(">I", 2) + text(str(alias)) + bytes(8) + text("X.509")
        body += struct.pack(">I", len(der)) + der
    salt = "changeit".encode("utf-16-be") + b"Mighty Aphrodite"  # the format's own
    return body + hashlib.sha1(salt + body).digest()
