"""Memories that nobody had to write: from transcripts, prompts, edits and errors."""
