"""What a memory is, and what may be in one. No I/O."""
