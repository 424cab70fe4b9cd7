"""From a visitor to their page."""
