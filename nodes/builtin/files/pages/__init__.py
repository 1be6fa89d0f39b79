"""Picks content out of HTML pages. turbohtml parses them, as a browser does."""
