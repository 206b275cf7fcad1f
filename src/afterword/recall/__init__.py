"""Finding memories, deciding which to show, and wording them for the model."""
