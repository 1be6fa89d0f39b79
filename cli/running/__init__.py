"""The commands that check, deploy and run workflows."""
