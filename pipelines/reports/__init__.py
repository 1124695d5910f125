"""Results for people to read: scores, tables and self-contained pages."""
