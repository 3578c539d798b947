"""Random views of the samples. Every augmentation keeps the labels true."""
