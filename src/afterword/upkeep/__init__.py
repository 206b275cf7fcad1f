"""Looking after the store: its indexes, its health, and what needs a person."""
