"""Drug release."""
