"""The model manifest and the ONNX runtime."""
