# For the recipes that keep the recogniser as it is.
model: wrbn  # the acoustic model
lm: books    # for the dev score
