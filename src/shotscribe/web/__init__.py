"""The web interface and its JSON API, which `shotscribe serve` runs."""
