"""The step that corrects colour and contrast."""
