"""The digest."""

from .digest import Digest as Digest
