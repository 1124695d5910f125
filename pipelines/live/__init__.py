"""Live audio in; enhanced audio and words out."""

from .stream import LiveWords, Stream, Update

__all__ = ["LiveWords", "Stream", "Update"]
