"""Live audio in; enhanced audio and words out."""
