"""The dashboard's pages, which declare themselves when they are imported."""

from pagebandit.discovery import import_all
from pagebandit.service import dashboard

import_all(dashboard)
