"""The files that set Prometheus and Grafana up, and how each is started."""

import json
from typing import Any, NamedTuple

import yaml

from vecbed_deploy.monitoring.dashboards import DATA_SOURCE, FILES, dashboards
from vecbed_proto.channels import LOOPBACK, METRICS_PORTS

_SCRAPE_INTERVAL = "2s"
_IMAGES = {"prometheus": "prom/prometheus:v3.5.0", "grafana": "grafana/grafana:12.1.0"}
_MOUNT = "/etc/vecbed"


class Ports(NamedTuple):
    prometheus: int
    grafana: int
    scraped: list[int]


def files(ports: Ports) -> dict[str, str]:
    targets = [f"{LOOPBACK}:{port}" for port in dict.fromkeys([*METRICS_PORTS, *ports.scraped])]
    source = DATA_SOURCE | {"name": "vecbed", "access": "proxy", "url": "$VECBED_PROMETHEUS"}
    provider = {"name": "vecbed", "type": "file", "options": {"path": "$VECBED_DASHBOARDS"}}
    settings: dict[str, Any] = {
        "prometheus.yml": {
            "global": dict.fromkeys(["scrape_interval", "evaluation_interval"], _SCRAPE_INTERVAL),
            "rule_files": ["rules.yml"],
            "scrape_configs": [{"job_name": "vecbed", "static_configs": [{"targets": targets}]}],
        },
        "provisioning/datasources/vecbed.yml": {
            "apiVersion": 1,
            "datasources": [{**source, "jsonData": {"timeInterval": _SCRAPE_INTERVAL}}],
        },
        "provisioning/dashboards/vecbed.yml": {"apiVersion": 1, "providers": [provider]},
        "compose.yaml": _compose(ports),
    }
    return {
        **{name: yaml.safe_dump(content, sort_keys=False) for name, content in settings.items()},
        **{f"dashboards/{each['uid']}.json": json.dumps(each, indent=1) for each in dashboards()},
        "grafana.ini": "; For your own settings. vecbed's are in Grafana's environment.\n",
        "rules.yml": (FILES / "rules.yml").read_text(encoding="utf-8"),
    }


def prometheus_flags(folder: str, data: str, ports: Ports) -> list[str]:
    return [
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={data}",
        f"--web.listen-address={LOOPBACK}:{ports.prometheus}",
    ]


def grafana_environment(folder: str, ports: Ports) -> dict[str, str]:
    """With no login, and no call home."""
    off = ["ANALYTICS_REPORTING_ENABLED", "ANALYTICS_CHECK_FOR_UPDATES", "AUTH_BASIC_ENABLED"]
    off += ["ANALYTICS_CHECK_FOR_PLUGIN_UPDATES", "NEWS_NEWS_FEED_ENABLED"]
    on = ["AUTH_ANONYMOUS_ENABLED", "AUTH_DISABLE_LOGIN_FORM", "PLUGINS_PREINSTALL_DISABLED"]
    on += ["PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED", "SECURITY_DISABLE_GRAVATAR"]
    return {
        **{f"GF_{name}": str(name in on).lower() for name in on + off},
        "GF_AUTH_ANONYMOUS_ORG_ROLE": "Viewer",
        "GF_SERVER_HTTP_ADDR": LOOPBACK,
        "GF_SERVER_HTTP_PORT": str(ports.grafana),
        "GF_PATHS_PROVISIONING": f"{folder}/provisioning",
        "GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH": f"{folder}/dashboards/vecbed-overview.json",
        "VECBED_DASHBOARDS": f"{folder}/dashboards",
        "VECBED_PROMETHEUS": f"http://{LOOPBACK}:{ports.prometheus}",
    }


def _compose(ports: Ports) -> dict[str, Any]:
    """On the host's network: from a bridge, a run on the host's loopback is out of reach."""

    def service(name: str, data: str, **more: object) -> dict[str, object]:
        volumes = [f".:{_MOUNT}:ro,z", f"{name}:{data}"]
        return {"image": _IMAGES[name], "network_mode": "host", "volumes": volumes, **more}

    flags = prometheus_flags(_MOUNT, "/prometheus", ports)
    environment = grafana_environment(_MOUNT, ports)
    return {
        "services": {
            "prometheus": service("prometheus", "/prometheus", command=flags),
            "grafana": service("grafana", "/var/lib/grafana", environment=environment),
        },
        "volumes": {name: {} for name in _IMAGES},
    }
