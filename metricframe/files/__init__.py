"""Tables, configs and the model file."""
