"""All that learns from matured visits."""
