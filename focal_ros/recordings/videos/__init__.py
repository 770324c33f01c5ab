"""Video files and video packets."""
