# What the recipes that mix clean speech with noise share.
cache: null     # a folder for decoded audio, rooms and alignments; null is DIR/cache
rooms: 1500     # simulated once each, and reused
