"""Training samples: their labels, preparation, cache and sampling."""
