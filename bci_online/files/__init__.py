"""Recordings and study files in; XDF and the session's folder out."""
