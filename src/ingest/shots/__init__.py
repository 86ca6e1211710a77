"""Finding where one shot gives way to the next."""
