# No dereverberation.
