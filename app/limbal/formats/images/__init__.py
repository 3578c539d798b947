"""Image files: headers, decoders and encoders."""
