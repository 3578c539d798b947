"""The PyTorch networks. Attribute names are the weight keys of the ONNX files, so they must not change."""
