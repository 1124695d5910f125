"""NIST's UEM, which lists the regions of each recording that are scored."""

from pathlib import Path

from ...errors import InputError
from ...records import Regions
from .texts import id_key, numbered_fields
from .times import read_turn

_EXAMPLE = "standup 1 0.0 1800.0"


def read_uem(path: Path) -> dict[str, Regions]:
    """Read each recording's regions, by the `id_key` of its id."""
    regions: dict[str, list[tuple[float, float]]] = {}
    for number, fields in numbered_fields(path):
        try:
            if len(fields) != 4:
                raise ValueError(f"has {len(fields)} fields, not four")
            region = read_turn(fields[2], fields[3])
        except ValueError as error:
            raise InputError(f"{path}: line {number} {error}. A region is written as: {_EXAMPLE}") from error
        regions.setdefault(id_key(fields[0]), []).append((region.start, region.end))
    return {key: tuple(own) for key, own in regions.items()}
