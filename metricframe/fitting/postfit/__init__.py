"""What is estimated once the metric is fitted."""
