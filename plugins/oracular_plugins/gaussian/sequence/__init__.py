"""The problem `gaussian-sequence`: normal means that lie in a ball."""
