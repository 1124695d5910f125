# Every microphone that works.
name: any
microphones: null
reference: null  # where no masks choose one; null is the first that works
