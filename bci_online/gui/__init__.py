"""The operator's and the participant's windows, in a process of their own."""
