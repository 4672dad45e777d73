"""Turns a checked scenario into a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from roamcast_tools.traces.track import ALWAYS, Point, Track

from .chance import stream
from .expect import check_flows
from .layout import Layout, Setting
from .limits import MAX_FLOWS
from .loading import Scenario, explained
from .media import Radio
from .network import Network
from .plan import LinkSpec, NodeSpec, Plan, Publish
from .reception import Reception
from .schema import Mistake, nearest, under
from .script import Timeline
from .settings import Group, Settings
from .stack import PROCESSING_MS
from .values import Selector, milliseconds
from .workload import Custom, WorkloadContext

_NO_GROUP = Group(count=1)


def build(scenario: Scenario) -> Plan:
    """Reads the scenario's traces and draws all that its seed decides."""
    with explained(scenario.source, scenario.overridden):
        return _build(scenario)


def _build(scenario: Scenario) -> Plan:
    settings, folder = scenario.settings, scenario.path.absolute().parent
    start = milliseconds(settings.warmup)
    period = range(start, start + milliseconds(settings.duration))
    end = period.stop + milliseconds(settings.drain)
    with under("topology"):
        layout = settings.topology.layout(Setting(settings.seed, end / 1000, folder))
    links = _links(settings, layout)
    for name in sorted(
        {interval.link for interval in layout.intervals or () if interval.link} - links.keys()
    ):
        raise Mistake(f"no link is named {name!r}; {nearest(name, links)}", "topology", "file")
    groups = _membership(settings.groups, layout.nodes)
    with under("relays"):
        relays = settings.relays.places(layout, folder)
        nodes = tuple(relay(settings, node, links) for node in relays)
    nodes = (*(_member(settings, node, groups.get(node), links) for node in layout.nodes), *nodes)
    selector = Selector({node.id: node for node in nodes}, relays)
    with under("workload"):
        subscriptions = settings.workload.subscriptions(settings.seed, selector)
    with under("script"):
        stays = {node: track.stays for node, track in (layout.tracks or {}).items()}
        timeline = Timeline(
            settings.script, subscriptions, selector, stays, end, _is_retimed(scenario)
        )
    with under("workload"):
        events = settings.workload.publications(
            WorkloadContext(settings.seed, selector, period, timeline.is_up, folder)
        )
    flows = _flows(settings, events)
    with under("expect"):
        check_flows(settings.expect, flows)
    losses = {name: medium.loss for name, medium in settings.media().items()}

    def network(places: Mapping[int, Point]) -> Network:
        standing = {
            node: Track([0], [place], stays.get(node, ALWAYS))
            for node, place in {**relays, **places}.items()
        }
        laid = replace(layout, tracks={**layout.tracks, **standing}) if layout.tracks else layout
        specs = [*nodes, *(relay(settings, n, links) for n in places if n not in selector.nodes)]
        media = {name: _reception(settings, link, specs, laid, end) for name, link in links.items()}
        return Network(media, timeline.cuts, laid.tracks or {}, losses)

    return Plan(
        name=scenario.path.stem,
        folder=folder,
        seed=settings.seed,
        stack=settings.stack.name,
        nodes=nodes,
        links=tuple(links.values()),
        topology=network({}),
        actions=tuple(sorted([*timeline.actions, *events], key=lambda action: action.at)),
        measure_from=period.start,
        measure_until=period.stop,
        end=end,
        expect=settings.expect,
        rearranged=network if layout.tracks else None,
        currents=settings.energy,
        flows=flows,
        relays=tuple(relays),
        origin=layout.origin,
        names=layout.names,
    )


def _flows(settings: Settings, events: Sequence[Publish]) -> tuple[str, ...]:
    entries = settings.workload.publish if isinstance(settings.workload, Custom) else ()
    names = {*(entry.name for entry in entries), *(event.flow for event in events)} - {""}
    if len(names) > MAX_FLOWS:
        raise Mistake(f"too many flows: the limit is {MAX_FLOWS:,}", "workload")
    return tuple(sorted(names))


def _is_retimed(scenario: Scenario) -> bool:
    """Whether overrides change the run's length and leave the script as it was written."""
    keys = {str(place[0]).lower() for place in scenario.overridden}
    return "script" not in keys and not keys.isdisjoint(("warmup", "duration", "drain"))


def _links(settings: Settings, layout: Layout) -> dict[str, LinkSpec]:
    links = {name: medium.spec(name) for name, medium in settings.media().items()}
    if not layout.underlay:
        return links
    if list(links) != ["wire"] or settings.media()["wire"].burst:
        raise Mistake("are joined by routers, so take no radio and no burst", "topology", "peers")
    return {"wire": replace(links["wire"], routed=True, underlay=layout.underlay)}


def _membership(groups: Mapping[str, Group], nodes: Sequence[int]) -> dict[int, str]:
    """Groups with `ids` take those. The others take the lowest ids left, in the file's order."""
    members: dict[int, str] = {}
    known = set(nodes)
    for name, group in groups.items():
        for node in group.ids or ():
            if node not in known:
                raise Mistake(f"there is no node {node}", "groups", name, "ids")
            if members.setdefault(node, name) != name:
                raise Mistake(f"node {node} is in {members[node]} too", "groups", name, "ids")
    free = [node for node in reversed(nodes) if node not in members]
    for name, group in groups.items():
        if (group.count or 0) > len(free):
            cause = f"only {len(free)} of the {len(nodes)} nodes are left for this group"
            raise Mistake(cause, "groups", name, "count")
        members.update((free.pop(), name) for _ in range(group.count or 0))
    return members


def relay(settings: Settings, node: int, links: Mapping[str, LinkSpec]) -> NodeSpec:
    group = Group(count=1, links=settings.relays.links, profile=settings.relays.profile)
    spec = _node(settings, node, None, group, links)
    if not any(link.broadcast for link in spec.links):
        raise Mistake("need a [radio] with a range, since no wire leads to them")
    return replace(spec, command=())  # the scenario's program might publish


def _member(
    settings: Settings, node: int, name: str | None, links: Mapping[str, LinkSpec]
) -> NodeSpec:
    return _node(settings, node, name, _NO_GROUP if name is None else settings.groups[name], links)


def _node(
    settings: Settings, node: int, name: str | None, group: Group, links: Mapping[str, LinkSpec]
) -> NodeSpec:
    usual = [link for link in links if link in ("radio", "wire")] or links
    clock, random = group.clock or settings.clock, stream(settings.seed, "clock", node)
    own = tuple(links[link] for link in dict.fromkeys(group.links or usual))
    if group.sleep and not (len(own) == 1 and own[0].broadcast):
        raise Mistake("a leaf needs one link, and that a radio", "groups", str(name), "sleep")
    profile = group.profile or settings.stack.profile
    times = (group.processing_ms, settings.stack.processing_ms, PROCESSING_MS[profile])
    return NodeSpec(
        id=node,
        group=name,
        stack=settings.stack.name,
        options={**settings.stack.options, **group.options},
        profile=profile,
        links=own,
        clock_offset=milliseconds(random.uniform(*clock.offset)),
        clock_drift=random.uniform(*clock.drift) / 1e6,
        command=group.command or (() if group.sleep else settings.command),
        sleep=group.sleep,
        stack_file=settings.stack.file,
        processing_ms=next(time for time in times if time is not None),
    )


def _reception(
    settings: Settings, link: LinkSpec, nodes: Sequence[NodeSpec], layout: Layout, end: int
) -> Reception:
    medium = settings.media()[link.name]
    if layout.intervals is not None:
        layout = replace(
            layout, intervals=[s for s in layout.intervals if s.link in (None, link.name)]
        )
    elif not isinstance(medium, Radio) and layout.graph is None and layout.contacts is None:
        raise Mistake("this topology has no wires: it needs a [radio] with a range", "topology")
    members = {node.id for node in nodes if link in node.links}
    salt = stream(settings.seed, "reception", link.name).getrandbits(64)
    with under(*(("links", link.name) if link.name in settings.links else (link.name,))):
        return medium.reception(layout, members, end, salt)
