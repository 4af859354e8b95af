import pytest

from feedgate.actions.delivery_report import read_delivery_report, write_delivery_report
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import InvalidRequestError, NotAllowedError
from tests.support.desk import STEWARD, VIEWER


@pytest.fixture
def address(desk):
    desk.daily(1, "sku,qty\nK1,4\n")
    return write_delivery_report(desk.workspace, STEWARD, "*", 7, False, "run")


def test_a_report_is_read_back_by_those_who_see_every_feed(desk, address):
    assert b"crm.orders,processed/crm_orders_20260101.csv" in read_delivery_report(
        desk.workspace, VIEWER, address
    )
    with pytest.raises(NotAllowedError):
        read_delivery_report(desk.workspace, Actor("limited", Role.STEWARD, ("crm.*",)), address)


def test_no_other_address_is_read_as_a_report(desk, address):
    for other in (desk.store.url("processed/crm_orders_20260101.csv"), f"s3://elsewhere{address}"):
        with pytest.raises(InvalidRequestError):
            read_delivery_report(desk.workspace, VIEWER, other)
