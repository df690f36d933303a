"""The first import of the process that workers are forked from."""

import atexit
import gc
import os

# Collecting as libraries load finds nothing, and takes a third of the time. Workers turn it on.
gc.disable()
# Unloading them would hold the command's output open for a second.
atexit.register(os._exit, 0)
