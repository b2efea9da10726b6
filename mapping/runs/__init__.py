"""What all runs share, whether they label responses or generate them."""
