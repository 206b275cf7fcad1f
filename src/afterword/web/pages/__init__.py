"""One module for each part of the UI. Each exposes `ROUTES`."""
