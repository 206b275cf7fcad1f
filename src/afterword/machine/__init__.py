"""This machine: the data directory, settings, checkouts, processes and the fault log."""
