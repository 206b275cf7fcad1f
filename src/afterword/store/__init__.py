"""All SQL. It is written once, in what SQLite and PostgreSQL share, over `database.Database`."""
