"""Is each table loaded, whole and fresh?"""

from feedgate.ui.frame import page
from feedgate.ui.loads.board import show_board

with page("Loads"):
    show_board()
