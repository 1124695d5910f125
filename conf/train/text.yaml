# What the recipes that read words share.
tokens: plain     # plain drops punctuation; verbatim keeps words as written, as WSJ's MR. and ,COMMA need
dictionary: null  # pronunciations in CMUdict's format, which add to the shipped ones
