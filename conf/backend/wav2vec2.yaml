# A pretrained CTC model over letters, with our search and language models.
name: wav2vec2
model: facebook/wav2vec2-base-960h  # a hub model or a folder
