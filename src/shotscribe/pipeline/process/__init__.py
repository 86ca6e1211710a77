"""The model process, in which stages run, and its supervisor."""
