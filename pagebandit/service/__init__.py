"""HTTP. Runs on NumPy alone, and never imports TensorFlow."""
