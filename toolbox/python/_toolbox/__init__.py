"""The Python half of python3. It is imported once, at build time, and the snapshot keeps the result."""

from . import linux

linux.install()

from . import preload, processes

processes.install()
preload.import_common_modules()
preload.follow_debian()

from .launch import start
from .shutdown import finish

preload.freeze()

__all__ = ["finish", "start"]
