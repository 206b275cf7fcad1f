"""Tying memories to code, and judging whether that code still stands in this work tree."""
