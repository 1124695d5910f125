# The reference's own turns, for `evaluate` on a corpus of sessions.
_target_: beamscribe.pipelines.speakers.TrueTurns
