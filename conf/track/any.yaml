# Every microphone that works.
name: any
microphones: null
reference: null  # preferred unless another is clearly better; null is the first
