"""Checks that span several keys. Every module here gives `check(profile)`, and is found by name.

They run once each key is good by itself, and add lines to `profile.problems` or `.warnings`.
A line starts with the key, ends with the cure, and never quotes a secret.
"""
