"""A certificate authority that lasts as long as the test process."""

import atexit
import functools
import os
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

from .system import HOST

AUTHORITY = ("basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign")
SERVER = ("basicConstraints=CA:FALSE", f"subjectAltName=IP:{HOST},DNS:localhost")


def _make(
    name: str, cert: Path, key: Path, extensions: tuple[str, ...], *signer: str | Path
) -> None:
    command = ["openssl", "req", "-x509", "-days", "7", "-nodes"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    added = [word for extension in extensions for word in ("-addext", extension)]
    subprocess.run(
        [*command, "-subj", f"/CN={name}", "-out", cert, "-keyout", key, *added, *signer],
        check=True,
        capture_output=True,
    )


@functools.cache
def authority() -> Path:
    """The root's certificate. Beside it is an intermediate, so that every server sends a chain."""
    folder = Path(tempfile.mkdtemp(prefix="deltad-ca-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    root, root_key = folder / "ca.pem", folder / "ca.key"
    _make("deltad test root", root, root_key, AUTHORITY)
    signer = ("-CA", root, "-CAkey", root_key)
    _make("deltad test issuer", folder / "issuer.pem", folder / "issuer.key", AUTHORITY, *signer)
    return root


def issue(cert: Path, key: Path) -> None:
    """Writes a new key, and its chain for 127.0.0.1 and localhost."""
    issuer = authority().with_name("issuer.pem")
    _make("deltad", cert, key, SERVER, "-CA", issuer, "-CAkey", issuer.with_suffix(".key"))
    cert.write_text(cert.read_text() + issuer.read_text())


@functools.cache
def trust_through_environment() -> None:
    """Adds the root to $SSL_CERT_FILE, which is all that delta-rs and Polars offer."""
    known = ssl.get_default_verify_paths().cafile
    bundle = authority().with_name("bundle.pem")
    bundle.write_bytes(authority().read_bytes() + (Path(known).read_bytes() if known else b""))
    os.environ["SSL_CERT_FILE"] = str(bundle)
