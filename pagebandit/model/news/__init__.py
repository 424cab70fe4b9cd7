"""News that goes to people: what it says, and the form that each kind of receiver wants."""
