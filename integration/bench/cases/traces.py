"""What traces cost: instructions, which show small differences, and CPU time, which includes the kernel's."""

import re

from bench import report
from bench.api import Api, fetch
from bench.callgrind import Profile
from bench.contest import Contender, compete, speeds
from bench.load import Load
from bench.postern import Postern
from bench.process import require
from bench.stage import Protocol, Stage, case

LOAD = Load("/api/small")
NONE, SOME, ALL = "no traces", "one in a hundred", "every call"
GOALS = {SOME: 3, ALL: 100 / 3}


def variants(stage: Stage, api: Api) -> dict[str, dict[str, object]]:
    """The collector is another nginx, which reads each export whole."""
    collector = Api(stage, directives="client_body_buffer_size 1m;")
    traces = {"url": f"{collector.url(Protocol.PLAIN)}/posted",
              "headers": {"Authorization": f"Bearer {collector.token}"}}
    plain: dict[str, object] = {"connections": {"api": api.connection(stage.protocol)}}
    return {NONE: plain, SOME: plain | {"traces": traces | {"sample": 0.01}}, ALL: plain | {"traces": traces}}


def spans(postern: Postern, fate: str) -> int:
    metrics = fetch(postern.admin_port, "/metrics")[1].decode()
    return int(re.findall(rf"^postern_spans_{fate}_total (\d+)", metrics, re.MULTILINE)[0])


@case("traces", "the instructions of a call when none, one in a hundred and all are traced")
def instructions(stage: Stage) -> None:
    profiles = {name: Profile(stage, settings, LOAD) for name, settings in variants(stage, Api(stage)).items()}
    report.table(["", "instructions a call"],
                 ([name, report.number(each.instructions_per_call)] for name, each in profiles.items()))
    report.at_most("Percent of instructions in the code of traces, with none",
                   profiles[NONE].inclusive_percent(r"^postern:(trace|span_|otlp_|exporter_)"), 0.5)
    for name, goal in GOALS.items():
        report.at_most(f"Percent more instructions, {name}",
                       100 * (profiles[name].total / profiles[NONE].total - 1), goal)


@case("traces-time", "the same in CPU time, with every span delivered")
def cpu_time(stage: Stage) -> None:
    api = Api(stage)
    posterns = {name: Postern(stage, settings) for name, settings in variants(stage, api).items()}
    results = compete(stage, api, {name: Contender(each.process, each.port, LOAD) for name, each in posterns.items()})
    for name, goal in GOALS.items():
        require(spans(posterns[name], "exported") and not spans(posterns[name], "dropped"), f"{name} lost spans")
        report.at_most(f"Percent more CPU time, {name}",
                       100 * (report.ratio(speeds(results[NONE]), speeds(results[name])) - 1), goal)
