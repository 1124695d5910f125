"""The first shipped WRBN, which stays for the profiles, add-ons and runs that were made with it.

`wrbn` names the latest, unless a file that is used with it records the first one's digest.
"""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ...data.storage import checkpoint
from ...errors import InputError
from .store import FIRST_WRBN, WRBN, model_digest, model_path

FIRST_DIGEST = "af3f0720dd7efcc477cfb43c4e424fb18d982a8d360ee2be1899a3c7c892acfe"


def needs_first(acoustic: str, add_ons: Collection[tuple[str, str]], profile: Path | None = None) -> bool:
    """Say whether `wrbn` must mean the first, given an acoustic model's name and each add-on's name and kind."""
    if acoustic != WRBN:
        return any(name == WRBN for name, _ in add_ons) and _is_first(acoustic)
    if profile is not None and FIRST_DIGEST in str(_settings(profile, "profile").get("models")):
        return True
    bases = (_settings(model_path(name, kind), kind).get("base") for name, kind in add_ons if name != WRBN)
    return FIRST_DIGEST in bases


def with_first(node: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """Name the first WRBN in those of `keys` that say `wrbn`."""
    return {**node, **{key: FIRST_WRBN for key in keys if node.get(key) == WRBN}}


def _is_first(acoustic: str) -> bool:
    try:
        return model_digest(acoustic, "acoustic") == FIRST_DIGEST
    except OSError:
        return False


def _settings(path: Path, kind: str) -> dict[str, Any]:
    """Read a model file's settings. A fault in the file is left to its loader to report."""
    try:
        return checkpoint.load(path, kind)[1]
    except (InputError, OSError):
        return {}
