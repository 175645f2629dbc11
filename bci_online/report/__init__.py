"""Reports and BIDS data sets, made from sessions' folders."""
