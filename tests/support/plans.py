from hermes_planner import Layer, Plan, Task, hookimpl


def task(id, capability="read_file", needs=(), effect="read", **arguments):
    return Task(id=id, capability=capability, arguments=arguments, effect=effect, needs=needs)


class Fixed:
    """A strategy that plans what it is told to, and keeps the evidence that it was shown."""

    def __init__(self, *tasks):
        self.tasks, self.evidence = tasks, None

    @hookimpl
    def strategies(self):
        return [self.plan]

    def plan(self, request, evidence):
        self.evidence = evidence
        return Plan(tasks=self.tasks)


def run(cwd, *tasks, rungs=None, **options):
    """The result of reading these tasks. The request is small talk, so the built-in rules add none."""
    with Layer(plugins=[Fixed(*tasks)], rungs=rungs) as layer:
        return layer.plan("hello", cwd=cwd, read=True, **options)


def fates(plan):
    return [(task["lifecycle"][-1], task["detail"]) for task in plan["tasks"]]
