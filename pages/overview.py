"""What needs me now?"""

from feedgate.ui import attention, feedback, health_grid, parts, services, today
from feedgate.ui.frame import page

with page("Overview", live=True) as desk:
    decisions, side = parts.main_and_side(240)
    with decisions, feedback.explained("The list of what needs a decision"):
        attention.show_decisions(desk)
    with side:
        today.show_today(desk)
        services.show_services(desk)
    health_grid.show_health_grid(desk)
