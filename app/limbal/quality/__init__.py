"""Image quality: the measures, and the verdict on them."""
