"""The steps that try one operation at each point of one disturbance."""

from msgspec.structs import replace

from harness.contract.calls import Choice, steps_of
from harness.contract.operations import Operation
from harness.contract.variables import fill_step
from harness.contract.worlds import RECORDER, World, scene, tags_of
from harness.model.scenario import Disturbance, OperationStep, RestartStep, ScenarioStep, ServerStep
from harness.support.files import Json

_MOST_POINTS_OF_A_WAIT = 4  # a wait may poll for ever, and each poll is like the last


def disturbed_steps(world: World, tried: list[Operation]) -> list[ScenarioStep]:
    """The world, and then a call for each point. Every call has a target of its own."""
    assert world.trouble
    steps = world.arrangement(tried[0].trial.program or RECORDER)
    count = 0
    for operation in tried:
        program = operation.trial.program or RECORDER
        # A read that only meets a rejection leaves all as it was.
        spoils_its_target = operation.kind != "read" or not world.one_cell
        for examples in _series_for(world, operation):
            for point in points_of(world, operation):
                count += 1
                if count > 1 and spoils_its_target:
                    anew = _steps_that_renew(world, program)
                    steps += [replace(step, if_offered=str(count)) for step in anew]
                usual = steps_of(operation, world, Choice(examples), count)
                steps += with_disturbance(usual, world, operation, point)
        if world.trouble.is_made_again and operation.kind != "remove":
            count += 1
            if operation.kind == "change" and operation.trial.rearranges:
                # The disturbed call may have been done, and tmux refuses the same move twice.
                steps += [replace(step, if_offered=str(count)) for step in scene(program)]
            steps += _made_again(world, operation, count)
    return steps


def _made_again(world: World, operation: Operation, count: int) -> list[ScenarioStep]:
    """A lock or a stream that the disturbance left broken shows only in the next call."""
    steps = []
    for step in steps_of(operation, world, Choice(), count):
        # A run that was given up may still write its files, and they are not this call's.
        steps.append(replace(step, expect=replace(step.expect, writes_nothing=False)))
    return steps


def points_of(world: World, operation: Operation) -> list[int | None]:
    """After how many tmux commands it comes, in turn. None is a point that is not counted."""
    assert world.trouble
    points = world.trouble.after
    if world.trouble.at_its_work:
        return [None]
    if not points:
        return [None] if "timed" in tags_of(operation) else [0]
    if operation.clause == "wait.verdict":
        return list(points[:_MOST_POINTS_OF_A_WAIT])
    return list(points)


def _series_for(world: World, operation: Operation) -> list[Json]:
    assert world.trouble
    series: list[Json] = [{}]
    for examples in world.trouble.series:
        if examples.keys() <= operation.argument_trials.keys():
            series.append(examples)
    return series


def _steps_that_renew(world: World, program: str) -> list[ScenarioStep]:
    assert world.trouble
    if any(action.stop_tmux for action in world.trouble.actions):
        return [RestartStep(restart_tmux=True), *world.arrangement(program)]
    if any(action.close_stdin for action in world.trouble.actions):
        return [*scene(program), ServerStep(server="start")]
    return scene(program)


def with_disturbance(
    steps: list[ScenarioStep], world: World, operation: Operation, point: int | None
) -> list[ScenarioStep]:
    """The steps of a call, with the call itself disturbed, and without those that follow it up."""
    trouble = world.trouble
    assert trouble
    *before, call = steps[: len(steps) - len(operation.trial.after)]
    assert isinstance(call, OperationStep)
    # A call with no target reads all of tmux, so it is a window that goes or moves.
    entity = next(iter(operation.targets.values()), "window")
    variables = {"entity": entity, "id": f"{{{{target.{entity}}}}}"}
    actions = [fill_step(action, variables) for action in trouble.actions]

    during, expect = call.during, call.expect
    if trouble.is_unanswerable:
        during = []
        expect = replace(expect, found=None)
    args = dict(call.args)
    if trouble.is_unanswerable and "channel" in args:
        # A waiter that is left behind on a kept server must not meet a later scenario's wait.
        args["channel"] = f"{world.name}-{args['channel']}"
    if trouble.gives_a_handle:
        for role in operation.targets:
            args[role] = {"of": args[role], "handle": "real"}
    if trouble.timeout and "timeout" in args:
        args["timeout"] = trouble.timeout
    at = _commands_that_do(operation) if trouble.at_its_work else []
    disturbed = replace(
        call,
        args=args,
        expect=trouble.expect or expect,
        disturb=Disturbance(actions, after=point, at=at, seconds=trouble.seconds),
        during=[*trouble.during, *during],
    )
    return [*before, disturbed]


def _commands_that_do(operation: Operation) -> list[str]:
    """The tmux commands with which a server may do the operation's work."""
    if operation.kind == "input":
        return ["send-keys", "paste-buffer"]
    if operation.is_listing:
        return ["list-panes", str(operation.tmux[0])]  # any listing can be made from the panes
    return [str(operation.tmux[0])]
