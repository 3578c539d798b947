"""Training of the ONNX models from labelled directories and synthetic images. Not part of the installed package."""
