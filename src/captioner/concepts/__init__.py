"""What a picture shows: labels, how prominent each is, and a vector for search."""
