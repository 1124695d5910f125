# Beam search through the lexicon, with an n-gram.
_target_: beamscribe.pipelines.models.decoder.DecoderSettings
model: books     # or an ARPA file, or a file or folder from `beamscribe train lm`
lm_weight: 0.8
word_bonus: 0.5
search_weight: ${.lm_weight}  # where the search's own two differ, its first candidates are ranked again
search_bonus: ${.word_bonus}
blank_penalty: 0.0  # natural logs off the blank's odds, against dropped sounds; a back-end may set its own
candidates: 20
beam: 10.0       # natural logs below the best, past which a path is dropped
max_tokens: 400  # paths kept per frame
