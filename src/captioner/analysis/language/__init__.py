"""Words: their parts of speech, the objects that they name, and the grammar of their sentences."""
