"""Follows eyes through a video, and measures their pupils."""
