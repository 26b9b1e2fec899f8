"""The certificate authorities that the user trusts, gathered for a sandbox or an image."""

import contextlib
import os
import re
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
