"""Vectors for passages and queries. Only `encoder` imports the heavy libraries."""
