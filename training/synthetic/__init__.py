"""Procedural eyes, faces and negatives with exact labels. Needs only NumPy, OpenCV and `limbal.geometry`."""
