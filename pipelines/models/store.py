"""Where a model is, and what tells it from any other."""

import hashlib
from pathlib import Path

from ...data.storage.checkpoint import ASSETS, locate

EARLIER_ADD_ON = "wrbn-0.1"
"""The name of a shipped add-on that another has replaced. It stays for the profiles that were made with it."""


def is_shipped(name: str, kind: str) -> bool:
    """Say whether a name is that of a shipped model. `./name` is the user's folder of the same name."""
    return (name.isalnum() or name == EARLIER_ADD_ON) and _shipped_path(name, kind).exists()


def model_path(name: str, kind: str) -> Path:
    """Return the shipped model of this name, or else the user's file or folder."""
    return _shipped_path(name, kind) if is_shipped(name, kind) else Path(name).expanduser()


def model_digest(name: str, kind: str) -> str:
    """Return the SHA-256 of a model's file."""
    return digest(locate(model_path(name, kind), kind))


def digest(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _shipped_path(name: str, kind: str) -> Path:
    return ASSETS / f"{kind}-{name}.safetensors"
