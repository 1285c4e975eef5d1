"""`inspect`: views for finding out why an answer is what it is."""
