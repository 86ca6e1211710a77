"""The study as tables in a terminal, and as a page with the paper's plots."""
