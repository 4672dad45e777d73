"""Every format that has a version, with the version in the code and where it is written."""

import tomllib
from pkgutil import resolve_name

from needs import ROOT

RELEASE = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]

_CONSTANTS = {
    "Frames": "roamcast.wire.frame:VERSION",
    "Notices": "roamcast.wire.notice:_VERSION",
    "Telemetry": "roamcast_gateway.readings:REPORT_VERSION",
    "Local socket": "roamcast_host.protocol:VERSION",
    "HTTP API": "roamcast_gateway.web.api:VERSION",
    "MQTT events": "roamcast_gateway.mqtt.outbound:VERSION",
    "Key file": "roamcast_host.keys:VERSION",
    "Owner's file, node's secret": "roamcast_host.secret:VERSION",
    "Fleet's list": "roamcast_tools.field.owner:VERSION",
    "Updates": "roamcast_runtime.updates.warrants:FORMAT",
    "Node config": "roamcast_host.config:VERSION",
    "Roster": "roamcast_host.roster:VERSION",
    "Node state": "roamcast_host.store:VERSION",
    "Node id": "roamcast_host.identity:VERSION",
    "Saved settings": "roamcast.services.settings:_VERSION",
    "Log": "roamcast.records:VERSION",
    "Board config and state": "roamcast_tools.field.boards.install:CONFIG_VERSION",
    "Board log": "roamcast_tools.field.boards.logs:VERSION",
    "Leaf memory": "roamcast.leaves.memory:_VERSION",
    "Gateway database": "roamcast_gateway.database:VERSION",
    "Gateway's list of files": "roamcast_gateway.shelf:VERSION",
    "Provisioning record": "roamcast_tools.field.provision.changes:VERSION",
    "Trial record": "roamcast_tools.observe.trial_record:VERSION",
    "Scenario": "roamcast_tools.scenario.settings:VERSION",
    "Recorded events": "roamcast_tools.scenario.recorded:EVENTS_VERSION",
    "Result": "roamcast_tools.observe.observer:RESULT_VERSION",
    "Ground truth": "roamcast_tools.observe.truth:VERSION",
    "Summary": "roamcast_tools.analysis.summary.findings:SUMMARY_VERSION",
    "Tables": "roamcast_tools.analysis.schemas:VERSION",
}

# For the manual: where the format is; where it says its version.
PLACES = {
    "Frames": "On the air; the first four bits",
    "Notices": "In frames; the first byte",
    "Telemetry": "Events; `v`",
    "Serial": "A modem's line; its kind's upper four bits",
    "Local socket": "`node.sock`; `v`",
    "HTTP API": "The gateway; `/openapi.json`",
    "MQTT events": "The gateway; `roamcast`",
    "Key file": "`--key`; the first line",
    "Owner's file, node's secret": "`--owner`, `--secret`; the first line",
    "Fleet's list": "Beside the owner's file; `v`",
    "Updates": "In notices; the order's first byte",
    "Node config": "`--config`; `version`, or 1",
    "Roster": "`roster.toml`; `version`, or 1",
    "Node state": "`STATE/state`; the first line",
    "Node id": "`STATE/id.json`; `v`",
    "Saved settings": "In the state; the first item",
    "Log": "`STATE/log/`; `v`",
    "Board config and state": "`node/` on flash; the config's `v`",
    "Board log": "`node/log/`; `format`",
    "Leaf memory": "RTC memory; the first item",
    "Gateway database": "`STATE/gateway.db`; `user_version`",
    "Gateway's list of files": "`STATE/gateway-files/.index.json`; `v`",
    "Provisioning record": "`/etc/roamcast/provisioned.json`; `v`",
    "Trial record": "`trial.json`, `tracks/`, `STATE/trials/`; `v`",
    "Scenario": "TOML; `version`, or 1",
    "Recorded events": "A replay's events; `v`",
    "Result": "`result.json`; `v`",
    "Ground truth": "`truth.jsonl`; `v`",
    "Summary": "`summary.json`; `v`",
    "Tables": "`tables/v1/`; the folder's name",
}


def versions():
    serial = resolve_name("roamcast_runtime.framing:SEND") >> 4
    return {name: resolve_name(place) for name, place in _CONSTANTS.items()} | {"Serial": serial}
