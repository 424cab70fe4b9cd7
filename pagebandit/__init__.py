"""pagebandit: learns which landing page to show each visitor. Its imports are not public."""
