"""The PostgreSQL engine, for the team server. Needs the `postgres` extra."""
