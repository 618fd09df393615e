"""Start a thread that the work can do without."""

from threading import Thread


def try_to_start(thread: Thread) -> bool:
    """Return whether the system allowed it. Make it a daemon, since Ctrl-C here can strand it."""
    try:
        thread.start()
    except RuntimeError as error:
        if isinstance(error.__context__, KeyboardInterrupt):  # it upset a lock there
            raise error.__context__ from None
        return False
    return True
