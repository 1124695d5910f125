# @package _global_
# For people to hear and read: full bandwidth, even loudness, and Whisper's words as subtitles.
defaults:
  - override /backend: whisper
output:
  rate: input
  loudness: -16
format: [srt, text, wav]
