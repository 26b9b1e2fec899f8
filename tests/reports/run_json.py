"""Tests edit a run as the JSON of run.json. These lead from that to the code under test."""

from harness.findings.faults import name_faults
from harness.model.run import Run
from harness.model.stored import from_json, to_json
from harness.report.selection import only


def as_run(data):
    return from_json(data, Run)


def json_of_ports(data, *ports):
    """A copy of the JSON that has only these ports."""
    return to_json(only(as_run(data), ports))


def name_faults_again(data):
    """Bring the JSON's faults into line with its edited results."""
    run = as_run(data)
    results, faults = name_faults(run.results, run.subjects)
    data["results"] = to_json(results)
    data["faults"] = to_json(faults)
