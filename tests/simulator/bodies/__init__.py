"""The seeds whose workflows are written in Python: as `async def`, or built to run side by side."""
