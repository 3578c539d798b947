"""Bytes in, bytes out: images and ISO records."""
