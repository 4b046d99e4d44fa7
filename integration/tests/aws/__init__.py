"""Tokens, signatures and TLS identities."""
