"""The parts of `Classifier`: enrolling examples, fitting heads to them, and predicting."""
