"""What browsers, affiliate networks and Stripe send or are sent."""
