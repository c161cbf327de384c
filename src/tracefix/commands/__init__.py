"""One typed function for each job, and what they share. `tracefix.api` lists the public ones."""
