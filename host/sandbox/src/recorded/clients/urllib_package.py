"""Installed as `urllib`: the real package, in which our `request` module is found first."""

import keyword
import os
import sys

vars(sys.modules[__name__])["__path__"].append(os.path.join(os.path.dirname(keyword.__file__), "urllib"))
