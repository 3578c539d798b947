"""Stored subjects and the search among them. `values` imports neither NumPy nor SQLAlchemy."""
