"""Column encoders, feature maps, scaling and reduction, all fitted to training rows alone."""
