# The root of `beamscribe simulate`. A range [from,to] is drawn from at random; one number fixes the value.
count: null        # recordings; null is one for each utterance of the speech, or ten conversations
seed: 0
set: null          # the part of the speech corpus

array: tablet      # tablet, respeaker, circular, linear, lapels, or [[x,y,z],...] in metres from its centre
microphones: null  # of a circular or linear array; null is 8 or 4
span: null         # their diameter or length in metres; null is 0.2 or 0.15

rooms: 100         # different ones, each with its own places for array, talker and noise; null is one per utterance
room:              # metres
  length: [3.5, 10]
  width: [3, 8]
  height: [2.4, 4]
rt60: [0.2, 0.6]   # seconds
distance: [0.3, 2] # metres from the array's centre to the talker
motion: 0.0        # metres that the talker moves during an utterance, or at most during a turn

snr: [0, 15]       # dB, over all microphones and frequencies
point_noises: [1, 2]
diffuse: [0.2, 0.8]  # the share of the noise's power that comes from all around
failures: 0.0      # the share of utterances in which one microphone fails

talkers: null        # a number or a range makes conversations, which the settings below describe
minutes: 2
turn: [2, 10]        # seconds, cut at the nearest pause; null leaves utterances whole
pause: [0.1, 1.0]    # seconds between turns that do not overlap
overlap: [0.05, 0.25]  # the share of the time with speech in which two people talk
replies: [0.1, 0.3]  # the share of the turns that are short replies
level: [-3, 3]       # dB of each talker's voice
moves: 0.0           # the chance that a talker changes seat
recorders: 1         # copies of the array on the table, each with its own file and clock
offset: [0, 10]      # seconds by which each but the first starts late, and stops early
drift: [-100, 100]   # parts per million by which its clock runs fast
loudspeaker: false   # one talker is remote, and what the loudspeaker is sent is a last channel
echo: [0, 10]        # dB of the loudspeaker against a talker, at the microphones
latency: [0.02, 0.2] # seconds from that channel to the loudspeaker

workers: null
threads: null      # per worker
shard: null
