"""Files and frames to typed columns to encoded rows."""
