"""What the YARN schedulers grant."""
