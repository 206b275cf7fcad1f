"""The client's hooks: one parser, one writer, and one module for each event."""
