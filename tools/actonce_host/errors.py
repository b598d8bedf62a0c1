class UsageError(Exception):
    """Something that the user can mend. It is shown with no traceback, and the exit status is 2."""
