"""Where `Classifier` joins an encoder, a support set and a head: enrolling, fitting and predicting."""
