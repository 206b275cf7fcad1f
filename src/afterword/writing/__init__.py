"""Every change to a memory. All of them end in `commit.commit`, the one write path."""
