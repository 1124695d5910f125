# The speaker classifier of adapt=dcode.
units: 200
bidirectional: true
