"""Checking an answer that came from outside: a user's class, server or agent, named by `who`."""

from numbers import Integral

from vecbed_core.errors import PolicyError
from vecbed_core.market.terms import Offer
from vecbed_core.task import Route
from vecbed_orchestrator.policy import Placement, View


def route_of(who: str, answer: object, view: View) -> Route:
    """A placement is left in `view.placement`."""
    if isinstance(answer, Route):
        return answer
    if not (isinstance(answer, Placement) and isinstance(answer.route, Route)):
        valid = ", ".join([f"Route.{route.name}" for route in view.routes])
        raise PolicyError(f"{who} returned {repr(answer)[:80]}, not one of {valid}.")
    route: Route = answer.route
    rsus = {each.rsu: each.vms for each in view.candidates} if route is Route.EDGE else {}
    if not _is_one_of(answer.rsu, list(rsus)):
        valid = f"The view's candidates are {list(rsus)}." if rsus else "Only the edge has RSUs."
        raise PolicyError(f"{who} named the RSU {repr(answer.rsu)[:20]}. {valid}")
    vms = view.cloud_vms if route in (Route.CLOUD_RSU, Route.CLOUD_CELLULAR) else 0
    if rsus:
        vms = view.candidates[0].vms if answer.rsu is None else rsus[int(answer.rsu)]
    if not _is_one_of(answer.vm, range(vms)):
        valid = f"They are numbered from 0 to {vms - 1}." if vms else "A vehicle has none."
        raise PolicyError(f"{who} named the VM {repr(answer.vm)[:20]}. {valid}")
    view.placement = answer
    return route


def _is_one_of(number: object, valid: list[int] | range) -> bool:
    return number is None or (isinstance(number, Integral) and int(number) in valid)


def offer_of(who: str, answer: object) -> Offer | None:
    if answer is None:
        return None
    if isinstance(answer, Offer) and (
        answer.compute_gips >= 0.0 and answer.bandwidth_mhz >= 0.0 and answer.price >= 0.0
    ):
        return answer
    raise PolicyError(
        f"{who} returned {repr(answer)[:120]}. Decline, or give "
        "Offer(compute_gips, bandwidth_mhz, price) with no value negative or NaN."
    )
