"""Speaker profiles: what a recogniser has learned about a speaker, in a file."""

import logging
from pathlib import Path

import torch

from ...backend.recogniser import Adaptive, Profile, SpeakerSession
from ...data.storage import checkpoint
from ...errors import InputError
from .stages import Node
from .store import EARLIER_ADD_ON, is_shipped, model_digest

log = logging.getLogger("beamscribe")
_KIND = "profile"


def needs_earlier_add_on(adapt: Node, path: Path | None) -> bool:
    """Say whether a profile was made with the shipped add-on that the one in `adapt` has replaced."""
    if adapt.get("model") != "wrbn" or not is_shipped(EARLIER_ADD_ON, adapt["kind"]):
        return False
    if path is None or not path.exists():
        return False
    _, owner = checkpoint.load(path, _KIND)
    return model_digest(EARLIER_ADD_ON, adapt["kind"]) in str(owner.get("models"))


def open_session(recogniser: Adaptive, path: Path | None, device: torch.device) -> SpeakerSession:
    """Begin with a speaker, from the profile at `path` if there is one."""
    if path is None or not path.exists():
        return recogniser.session()
    arrays, owner = checkpoint.load(path, _KIND)
    tensors = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
    try:
        return recogniser.session(Profile(tensors=tensors, owner=owner))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def save_profile(session: SpeakerSession, path: Path) -> None:
    """Write what a session has learned. A profile that exists is left as it is."""
    if path.exists():
        return
    profile = session.profile()
    if not profile.tensors:
        log.warning("%s: not written, since there was too little clear speech to learn from.", path)
        return
    arrays = {name: tensor.numpy(force=True) for name, tensor in profile.tensors.items()}
    checkpoint.save(path, _KIND, arrays, profile.owner)
