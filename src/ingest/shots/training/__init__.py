"""Training the shot network on composed edits: `python -m ingest.shots.training --help`. Only this needs torch."""
