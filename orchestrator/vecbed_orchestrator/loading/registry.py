"""From a policy's name, file or class to a policy that is ready for its first task."""

import difflib
import inspect
import re
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast

from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.draws import Draws, derived_seed
from vecbed_core.errors import InputError, choices
from vecbed_orchestrator import saved_models
from vecbed_orchestrator.base_policy import CompiledPolicy
from vecbed_orchestrator.built_in import Fit
from vecbed_orchestrator.guard import policy_error
from vecbed_orchestrator.loading import user_code
from vecbed_orchestrator.loading.user_code import AnyPolicy, Given, UserCode, class_of
from vecbed_orchestrator.market.kind import MARKET_POLICIES
from vecbed_orchestrator.offloading.kind import OFFLOADING_POLICIES
from vecbed_orchestrator.policy_kind import PolicyKind

if TYPE_CHECKING:
    from vecbed_orchestrator.runners.remote.deployment import Deployment

POLICY_KINDS = {"offloading": OFFLOADING_POLICIES, "market": MARKET_POLICIES}
BUILT_IN = {name: each for kind in POLICY_KINDS.values() for name, each in kind.built_in.items()}
INSTANCE = "an instance of "  # before its name, in a scenario that is saved
_REMOTE = "grpc"  # the name that a server's options go under
_REMOTE_OPTIONS = "ca", "cert", "key", "server_name", "token_env", "replicas", "watchdog"


def name_of(code: UserCode) -> str:
    """How a scenario records a class or instance that was handed over in Python."""
    return f"{class_of(code).__module__}:{class_of(code).__name__}"


def is_remote(name: str) -> bool:
    return name.lower().startswith(("grpc://", "grpcs://"))


def deployment_of(scenario: Scenario) -> Deployment:
    """It reads the server's certificates, and its token from the environment."""
    from vecbed_orchestrator.runners.remote.deployment import read_deployment  # slow to import

    return read_deployment(scenario.policy, _options(scenario, _REMOTE, _REMOTE_OPTIONS))


def proxy_of(scenario: Scenario, deployment: Deployment) -> Any:
    """What stands in for the scenario's server. It makes no call until it is prepared."""
    return resolve_name(POLICY_KINDS[scenario.kind].proxy)(deployment)


def pinned(name: str) -> str:
    """`name`, with its file's path made absolute if it has one."""
    source, _, class_name = name.rpartition(":")
    return f"{Path(source).expanduser().resolve()}:{class_name}" if source.endswith(".py") else name


def setup_of(scenario: Scenario) -> Any:
    """From the run's own seed, a user's policy could create the tasks that are still to come."""
    is_ours = scenario.policy in BUILT_IN
    seed = scenario.seed if is_ours else derived_seed(scenario.seed, "the policy's seed")
    return POLICY_KINDS[scenario.kind].setup(scenario, seed, Draws(scenario.seed, "policy"))


def code_named(name: str) -> Given:
    """The class that a name stands for, whatever its kind. None if it is not a user's class."""
    return None if ":" not in name or is_remote(name) else _find(pinned(name), OFFLOADING_POLICIES)


def kind_served_by(name: str, given: Given) -> str:
    """As far as its name or class tells, and otherwise the first kind."""
    cls = class_of(code_named(name) if given is None else given)
    fits = [
        k for k, x in POLICY_KINDS.items() if name in x.built_in or issubclass(cls, x.user_base)
    ]
    return next(iter(fits or POLICY_KINDS))


def options_key(name: str, code: Given) -> str:
    """Where a policy's options are, under `policy_options`."""
    return name if code is None else class_of(code).__name__


def fit_of(name: str, code: Given) -> Fit | None:
    """How the policy's model is made from recorded runs, if it asks for that."""
    if name in BUILT_IN:
        return BUILT_IN[name].fit
    if not (isinstance(code, type) and hasattr(code, "fit_to_runs")):
        return None
    return lambda runs: saved_models.fitted_by_user(code, list(runs))


def code_of(scenario: Scenario, given: Given) -> Given:
    """A user's class or instance, checked. None for a built-in policy or a server."""
    found = None if scenario.policy in BUILT_IN else users_policy(scenario, given)[0]
    return None if is_remote(scenario.policy) else found


def check(scenario: Scenario, given: Given = None) -> None:
    """Refuse a bad name or option now, without constructing a user's policy."""
    if scenario.policy not in BUILT_IN:
        users_policy(scenario, given)
    elif BUILT_IN[scenario.policy].fit and "model" not in _built_in_options(scenario):
        return  # it cannot be made until it has been fitted
    else:
        create(scenario)


def create(scenario: Scenario, given: Given = None) -> CompiledPolicy:
    name = scenario.policy
    if name in BUILT_IN:
        options = _built_in_options(scenario)
        try:
            return _prepared(BUILT_IN[name].make(**options), scenario)
        except InputError as error:
            raise InputError(f"policy_options.{name}.{error}") from None
    found, options = users_policy(scenario, given)
    try:
        inner = found(**options) if isinstance(found, type) else found
    except (Exception, SystemExit) as error:
        raise policy_error(f"Constructing {name}", error) from error
    return _prepared(POLICY_KINDS[scenario.kind].guard(inner), scenario)


def _prepared(policy: CompiledPolicy, scenario: Scenario) -> CompiledPolicy:
    cast(Any, policy).prepare(setup_of(scenario))  # each kind has its own type of setup
    return policy


def _built_in_options(scenario: Scenario) -> dict[str, Any]:
    name, suitable = scenario.policy, POLICY_KINDS[scenario.kind].built_in
    if name not in suitable:
        hint = choices("", suitable)
        raise InputError(f"policy: {name} is not for {scenario.kind} scenarios. {hint}")
    return _options(scenario, name, suitable[name].options)


def users_policy(scenario: Scenario, given: Given) -> tuple[UserCode, dict[str, Any]]:
    kind = POLICY_KINDS[scenario.kind]
    base, method, subject = kind.user_base, kind.method, kind.subject
    if given is None and is_remote(scenario.policy):
        deployment = deployment_of(scenario)
        deployment.check_reachable()
        given = proxy_of(scenario, deployment)
    found = _find(scenario.policy, kind) if given is None else given
    cls = class_of(found)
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
        signature.bind(None, **({"model": None} if hasattr(cls, "fit_to_runs") else {}) | options)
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


def _find(name: str, kind: PolicyKind) -> type[AnyPolicy]:
    if name.startswith(INSTANCE):
        raise InputError(
            f"policy: this run was given {name} in Python, whose options and state are not "
            "recorded. Give the policy again."
        )
    if address := re.fullmatch(r"(?:\w+://)?(.+:\d+)/?", name):
        scheme = "grpcs" if name.lower().startswith("https") else "grpc"
        raise InputError(f"policy: give a server as {scheme}://{address[1].rpartition('@')[2]}.")
    base = kind.user_base
    source, _, class_name = (f"{name}:" if name.endswith(".py") else name).rpartition(":")
    if not (source and (class_name or "unnamed").isidentifier()) or "://" in name:
        forms = [*kind.built_in, "file.py:Class", "module:Class", "grpc://host:port"]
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
