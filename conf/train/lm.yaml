order: 3
size: 1800000     # n-grams kept, beside the single words
words: 65000
units: phones     # phones or characters: those of the acoustic model that will use it
dictionary: null  # pronunciations in CMUdict's format, which add to the shipped ones
