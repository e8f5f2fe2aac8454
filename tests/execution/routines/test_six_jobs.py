"""The six kinds of job that cost real operators most, in the real Hermes, before and after one `--accept all`."""

import re
from itertools import count, cycle

import pytest

from hermes_planner.evals.rig.model import Reply
from support.files import write
from support.jobs import Scheduler, offered, seen_in, shell

SKILL = "---\nname: photos\ndescription: Syncing photos\n---\nPhotos are synced with the sync script.\n"
FEW = ["patch", "read_file", "request_remaining_capabilities", "search_files", "terminal", "write_file"]


class Model:
    """It rewords its commands and its answers, and strays in the fourth run of each job."""

    def __init__(self, folder):
        forms = ["./{}", f"cd {folder} && ./{{}}", f"bash {folder}/{{}} 2>&1", "./{} || true", "sh {}"]
        self._forms, self._numbers, self.strays = cycle(forms), count(), False
        self._fine = cycle(["Photos are in sync.", "Sync done, all photos there.", "The photos are all in sync."])
        self._idle = cycle(
            ["[SILENT]", "The board is empty.", "Nothing to do on the board.", "[SILENT]", "The board is empty."]
        )

    def __call__(self, request):
        seen = seen_in(request)
        if self.strays and "README" not in seen:
            return shell("ls")
        return getattr(self, re.search(r"\b(\w+) job:", seen)[1])(seen)

    def _script(self, name):
        return shell(next(self._forms).format(f"{name}.sh"))

    def sync(self, seen):
        if "Photos are synced with" not in seen:
            return Reply(calls=(("skill_view", {"name": "photos"}),))
        if "sync said" not in seen:
            return self._script("sync")
        return Reply("The sync was refused!" if "refused" in seen else next(self._fine))

    def monitor(self, seen):
        if not (disk := re.search(r"disk (\d+)%", seen)):
            return self._script("monitor")
        return Reply(f"The disk is at {disk[1]}%!" if int(disk[1]) > 90 else "[SILENT]")

    def board(self, seen):
        if "cards:" not in seen:
            return self._script("board")
        return Reply(next(self._idle) if "cards: none" in seen else "There is a new card!")

    def health(self, seen):
        if "probed" not in seen:
            return self._script("health")
        if not (lines := re.findall(r"probe \w+ is \w+", seen)):
            return shell(f"tail -{'n ' * (next(self._numbers) % 2)}2 health.log")
        return Reply(f"The log ends: {lines[-1]}")

    def backup(self, seen):
        return Reply(f"Saved {found[0]}.") if (found := re.search(r"archive-\w+", seen)) else self._script("backup")

    def sensor(self, seen):
        return (
            Reply(f"Logged {found[0]}.")
            if (found := re.search(r"\d+ C", seen))
            else shell(f"expr {next(self._numbers)} + 1 | sed 's/$/ C/'")
        )


@pytest.mark.later
def test_each_job_gets_every_saving_that_applies_to_it_and_loses_no_message(hermes, model):
    write(hermes.home, {"skills/photos/SKILL.md": SKILL})
    write(hermes.workspace, {"README": "", "sync": "up to date", "cards": "none", "web": "up"})
    agent, unique = Model(hermes.workspace), "x$(od -An -N4 -tx4 /dev/urandom | tr -d ' ')"
    with Scheduler(hermes, model) as cron:
        cron.scripts(
            sync='echo "$(date "+%F %T") sync said: $(cat sync)"',
            monitor='echo "disk $(cat disk)%"',
            board='echo "cards: $(cat cards)"',
            health=f'echo "probe {unique} is $(cat web)" >> health.log; echo probed',
            backup=f'echo "archive-{unique}"',
        )
        prompts = {
            "sync": "the holiday photos",
            "backup": "it is 03:00",
            "monitor": "",
            "board": "",
            "health": "",
            "sensor": "",
        }
        jobs = {name: cron.create(f"The {name} job: {more}", name=name) for name, more in prompts.items()}
        for number in range(11):
            write(hermes.workspace, {"disk": str(40 + number)})
            agent.strays = number == 3
            plain = {name: cron.run(job, agent) for name, job in jobs.items()}
        assert [len(requests) for requests in plain.values()] == [3, 2, 2, 2, 3, 2]
        stored = (hermes.home / "cron/jobs.json").read_bytes()
        accepted = cron.planner("reflect", "--accept", "all")
        assert accepted.count("now runs with nobody asked") == 5
        assert (hermes.home / "cron/jobs.json").read_bytes() == stored

        def run(name):
            requests = cron.run(jobs[name], agent)
            assert not any(message.get("tool_calls") for message in requests[0]["messages"]) if requests else True
            return len(requests), cron.answer, requests

        write(hermes.workspace, {"disk": "45"})
        assert run("monitor")[:2] == (0, "[SILENT]")
        assert run("sync")[:2] in [
            (0, "Photos are in sync."),
            (0, "The photos are all in sync."),
            (0, "Sync done, all photos there."),
        ]
        assert run("board")[:2] in [(0, "The board is empty."), (0, "Nothing to do on the board.")]
        for name, calls, words in (("health", 1, "is up"), ("backup", 1, "Saved archive-"), ("sensor", 2, "Logged")):
            made, answer, requests = run(name)
            assert (made, words in answer) == (calls, True)
            assert offered(requests[0]) == FEW
            assert "<available_skills>" in plain[name][0]["messages"][0]["content"]
            assert "<available_skills>" not in requests[0]["messages"][0]["content"]

        write(hermes.workspace, {"disk": "97", "sync": "refused", "cards": "one", "web": "down"})
        assert run("monitor")[:2] == (1, "The disk is at 97%!")
        assert cron.receipts()[0]["reason"] == "the answer: a number is outside the range seen at this hour of the day"
        assert run("sync")[:2] == (1, "The sync was refused!")
        assert run("board")[:2] == (1, "There is a new card!")
        assert run("health")[1].endswith("is down")
        assert [cron.runs_of(name) for name in ("monitor", "sync", "board", "health", "backup")] == [13, 13, 13, 13, 12]
        assert len(cron.receipts()) == 10
