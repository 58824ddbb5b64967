"""Native code for the ops that run by themselves. `call.py` says what a routine is given."""
