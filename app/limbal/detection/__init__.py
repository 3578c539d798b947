"""Finding the irises in an image."""
