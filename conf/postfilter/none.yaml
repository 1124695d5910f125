# No post-filter.
