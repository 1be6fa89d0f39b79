"""Forms that a person fills in: Form Trigger, the pages that follow it, and a Wait for one."""
