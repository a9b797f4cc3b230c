"""What Lambda calls."""

import os

from wicketgate.startup import start

handler = start(__file__, os.environ)
