"""The speed and the accuracy of a gallery."""
