"""What works on an app from outside, and joins no group."""
