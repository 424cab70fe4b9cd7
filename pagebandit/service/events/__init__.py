"""From a caller's event to the visit that it belongs to."""
