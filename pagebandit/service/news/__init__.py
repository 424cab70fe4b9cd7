"""Sending news to chat tools, webhooks and mailboxes."""
