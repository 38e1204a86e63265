"""What every model is built from: the lesson contract, count stores and the model file."""
