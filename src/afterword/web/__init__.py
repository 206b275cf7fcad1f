"""The web UI: pages that any sign-in can be put in front of, and the local one."""
