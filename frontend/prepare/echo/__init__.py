"""Removing from the microphones what a loudspeaker in the room played."""
