"""NumPy's functions on Arrays. protocols.py receives each call, and finds its module here."""
