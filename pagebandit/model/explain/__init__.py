"""What an analysis found, and why a visitor gets a page."""
