"""The ways in which an event or a sale is reported."""
