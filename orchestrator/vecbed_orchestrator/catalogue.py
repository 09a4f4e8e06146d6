"""From a policy's name, file or class to a policy that is ready for its first task."""

import difflib
import inspect
import re
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from vecbed_core import units
from vecbed_core.draws import Draws, derived_seed
from vecbed_core.errors import InputError, choices
from vecbed_core.inputs.hardware import sites_of
from vecbed_core.market.scenario import Market
from vecbed_core.market.world import MarketWorld
from vecbed_core.offloading import Offloading, ServerSettings
from vecbed_core.scenario import Scenario
from vecbed_core.task import apps_of, open_routes
from vecbed_orchestrator import user_code
from vecbed_orchestrator.built_in import BUILT_IN, BY_KIND
from vecbed_orchestrator.desk import Native
from vecbed_orchestrator.guard import Guarded, GuardedPricing, blame
from vecbed_orchestrator.market.policy import MarketSetup, NativePricing
from vecbed_orchestrator.options import quantity
from vecbed_orchestrator.policy import Hardware, NativePolicy, Setup
from vecbed_orchestrator.user_policy import AnyPolicy, Policy, PricingPolicy

if TYPE_CHECKING:
    from vecbed_orchestrator.remote.proxies import RemoteOffloading, RemotePricing

INSTANCE = "an instance of "  # before its name, in a scenario that is saved
_REMOTE = "grpc"  # the name that a server's options go under
# A class or an instance handed over in Python. None means the one that the scenario names.
type Given = type[AnyPolicy] | AnyPolicy | None
# For each kind of scenario: the class to subclass, its one needed method, and that one's arguments.
_BASES: dict[str, tuple[type[AnyPolicy], str, str]] = {
    "offloading": (Policy, "decide", "task"),
    "market": (PricingPolicy, "offer", "arrival"),
}


def name_of(given: type[AnyPolicy] | AnyPolicy) -> str:
    """How a scenario records a class or instance that was handed over in Python."""
    cls = given if isinstance(given, type) else type(given)
    return f"{cls.__module__}:{cls.__name__}"


def is_remote(name: str) -> bool:
    return name.lower().startswith("grpc://")


def proxy_of(scenario: Scenario) -> RemoteOffloading | RemotePricing:
    """What stands in for the scenario's server. It makes no call until it is prepared."""
    from vecbed_orchestrator.remote.proxies import RemoteOffloading, RemotePricing

    given = _options(scenario, _REMOTE, ("watchdog",)).get("watchdog", "10 s")
    watchdog_s = quantity(f"policy_options.{_REMOTE}.watchdog", given, units.TIME, 0.001, 86_400)
    kind = RemotePricing if scenario.kind == "market" else RemoteOffloading
    return kind(scenario.policy, watchdog_s)


def pinned(name: str) -> str:
    """`name`, with its file's path made absolute if it has one."""
    source, _, class_name = name.rpartition(":")
    return f"{Path(source).expanduser().resolve()}:{class_name}" if source.endswith(".py") else name


def setup_of(scenario: Offloading) -> Setup:
    edge, cloud, onboard, links = scenario.edge, scenario.cloud, scenario.onboard, scenario.links
    sites = sites_of(scenario)
    vms, cores, mips = (
        fmean(getattr(s.server, n) for s in sites) for n in ServerSettings.model_fields
    )
    hardware = Hardware(
        scenario.vehicles,
        scenario.road.rsus,
        *(round(vms), round(cores), mips, edge.placement == "round-robin"),
        *(cloud.vms, cloud.cores, cloud.speed_mips),
        *(onboard.cores, onboard.speed_mips),
        *(
            fmean(site.wlan_mbps for site in sites),
            links.wan.bandwidth_mbps,
            links.cellular.bandwidth_mbps,
        ),
    )
    apps, routes = apps_of(scenario), open_routes(scenario)
    seed, draws = _randomness(scenario)
    return Setup(apps, routes, seed, hardware, scenario.warmup_s, draws)


def market_setup_of(scenario: Market) -> MarketSetup:
    world, cell = MarketWorld(scenario), scenario.cell
    capacities = cell.compute_gips, cell.bandwidth_mhz
    return MarketSetup(
        world.apps, world.layout.rsus, *capacities, world.least, world.most, *_randomness(scenario)
    )


def _randomness(scenario: Scenario) -> tuple[int, Draws]:
    """From the run's own seed, a user's policy could create the tasks that are still to come."""
    is_ours = scenario.policy in BUILT_IN
    seed = scenario.seed if is_ours else derived_seed(scenario.seed, "the policy's seed")
    return seed, Draws(scenario.seed, "policy")


def prices(name: str, given: Given) -> bool:
    """Whether this is a policy for markets, as far as its name or class tells."""
    if given is None and (name in BUILT_IN or ":" not in name or is_remote(name)):
        return name in BY_KIND["market"]
    found = _find(pinned(name), "offloading") if given is None else given
    return issubclass(found if isinstance(found, type) else type(found), PricingPolicy)


def code_of(scenario: Scenario, given: Given) -> Given:
    """A user's class or instance, checked. None for a built-in policy or a server."""
    found = None if scenario.policy in BUILT_IN else users_policy(scenario, given)[0]
    return None if is_remote(scenario.policy) else found


def check(scenario: Scenario, given: Given = None) -> None:
    """Refuse a bad name or option now, without constructing a user's policy."""
    if scenario.policy in BUILT_IN:
        create(scenario)
    else:
        users_policy(scenario, given)


def create(scenario: Scenario, given: Given = None) -> Native:
    name = scenario.policy
    if name in BUILT_IN:
        if name not in BY_KIND[scenario.kind]:
            hint = choices("", BY_KIND[scenario.kind])
            raise InputError(f"policy: {name} is not for {scenario.kind} scenarios. {hint}")
        options = _options(scenario, name, BUILT_IN[name].options)
        try:
            return _prepared(BUILT_IN[name].make(**options), scenario)
        except InputError as error:
            raise InputError(f"policy_options.{name}.{error}") from None
    found, options = users_policy(scenario, given)
    try:
        inner = found(**options) if isinstance(found, type) else found
    except (Exception, SystemExit) as error:
        raise blame(f"Constructing {name}", error) from error
    return _prepared(
        GuardedPricing(inner) if scenario.kind == "market" else Guarded(inner), scenario
    )


def _prepared(policy: Native, scenario: Scenario) -> Native:
    if isinstance(policy, NativePricing) and isinstance(scenario, Market):
        policy.prepare(market_setup_of(scenario))
    elif isinstance(policy, NativePolicy) and isinstance(scenario, Offloading):
        policy.prepare(setup_of(scenario))
    return policy


def users_policy(
    scenario: Scenario, given: Given
) -> tuple[type[AnyPolicy] | AnyPolicy, dict[str, Any]]:
    base, method, subject = _BASES[scenario.kind]
    if given is None and is_remote(scenario.policy):
        given = proxy = proxy_of(scenario)
        proxy.server.check_listening()
    found = _find(scenario.policy, scenario.kind) if given is None else given
    cls = found if isinstance(found, type) else type(found)
    if not issubclass(cls, base):
        raise InputError(
            f"policy: {cls.__name__} must be a subclass of vecbed.{base.__name__} "
            f"for {scenario.kind} scenarios."
        )
    if getattr(cls, method) is getattr(base, method):
        raise InputError(f"policy: {cls.__name__} needs a method {method}(self, {subject}, view).")
    if not isinstance(found, type) or not inspect.isfunction(cls.__init__):
        return found, _options(scenario, cls.__name__, ())
    signature = inspect.signature(cls.__init__)
    takes_any = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    valid = None if takes_any else tuple(signature.parameters)[1:]
    options = _options(scenario, cls.__name__, valid)
    try:
        signature.bind(None, **options)
    except TypeError as error:
        raise InputError(f"policy_options.{cls.__name__}: {error}.") from None
    return found, options


def _options(scenario: Scenario, name: str, valid: tuple[str, ...] | None) -> dict[str, Any]:
    """The options under `name`. Those of other policies may stay, unless one looks misspelt."""
    known = list(dict.fromkeys([*BUILT_IN, _REMOTE, name]))
    unused = [policy.lower() for policy in known if policy not in scenario.policy_options]
    for key in scenario.policy_options.keys() - known:
        if not key[:1].isupper() or difflib.get_close_matches(key.lower(), unused, cutoff=0.75):
            raise InputError(f"policy_options.{key}: unknown policy. {choices(key, known)}")
    options = scenario.policy_options.get(name, {})
    for key in options:
        if valid is not None and key not in valid:
            hint = choices(key, valid) if valid else f"{name} takes none."
            raise InputError(f"policy_options.{name}.{key}: unknown option. {hint}")
    return options


def _find(name: str, kind: str) -> type[AnyPolicy]:
    if name.startswith(INSTANCE):
        raise InputError(
            f"policy: this run was given {name} in Python, whose options and state are not "
            "recorded. Give the policy again."
        )
    if address := re.fullmatch(r"(?:\w+://)?(.+:\d+)/?", name):
        raise InputError(f"policy: give a server as grpc://{address[1]}.")
    base = _BASES[kind][0]
    source, _, class_name = (f"{name}:" if name.endswith(".py") else name).rpartition(":")
    if not (source and (class_name or "unnamed").isidentifier()) or "://" in name:
        forms = [*BY_KIND[kind], "file.py:Class", "module:Class", "grpc://host:port"]
        raise InputError(f"policy: there is no policy '{name}'. {choices(name, forms)}")
    is_file = source.endswith(".py")
    module = (
        user_code.load_file(Path(source).resolve()) if is_file else user_code.load_module(source)
    )
    found = getattr(module, class_name, None)
    if isinstance(found, type):
        return found
    classes = [
        key
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, base) and value is not base
    ]
    if classes and not class_name:
        raise InputError(f"policy: name the class too, as in {source}:{classes[-1]}.")
    none = f"It has no subclass of vecbed.{base.__name__}."
    hint = choices(class_name, classes) if classes else none
    raise InputError(f"policy: {source} has no class '{class_name}'. {hint}")
