"""What runs in an actor: a batch in, a batch out."""

import pkgutil

# A user's folder of this name, without an __init__.py, would otherwise no longer import.
__path__ = pkgutil.extend_path(__path__, __name__)
