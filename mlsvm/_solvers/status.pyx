"""How the work on a problem ended. The values are in status.pxd, for Cython and Python alike."""
