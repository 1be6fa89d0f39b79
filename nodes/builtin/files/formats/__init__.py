"""The readers and writers of each format, which the nodes share."""
