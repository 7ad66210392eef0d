"""Give it data, a goal and a metric; get the best script and a score you can trust."""
