"""Fits, evidence and groups: what finished trials say."""
