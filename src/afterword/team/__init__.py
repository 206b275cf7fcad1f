"""`afterword serve`. All of its state is in the database, so any replica can answer any request."""
