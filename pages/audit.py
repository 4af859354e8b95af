"""Who did what, when and why?"""

from feedgate.ui.audit import show_trail
from feedgate.ui.frame import page

with page("Audit") as desk:
    show_trail(desk)
