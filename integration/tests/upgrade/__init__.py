"""Stores that the last release wrote, and replicas of it that are still running."""
