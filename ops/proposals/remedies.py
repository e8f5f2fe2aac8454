"""The pauses and settings that `report` lists, as proposals."""

from collections.abc import Iterator, Sequence

from ...evals.spend.overview import overview
from ..setup import journal
from .kind import Change, Kind, one


class Remedies(Kind):
    prefixes = ("pause-", "setting-")
    edits_a_file = False

    def accept(self, ids: Sequence[str]) -> Iterator[Change]:
        offered = {remedy.id: remedy for remedy in overview(self.home, studies=()).remedies}
        for remedy in [one(id, offered) for id in ids]:
            made = journal.take_remedy(self.home, remedy)
            when = [] if remedy.job else ["It applies to new conversations."]
            yield self._change(remedy.id, remedy.job, [f"Done: {made.text(self.home)}", *when])

    def remove(self, id: str) -> Change:
        remedy = one(id, {taken.remedy.id: taken.remedy for taken in journal.taken_remedies(self.home)})
        with journal.one_at_a_time(self.home):
            notes = [f"{'Done' if is_undone else 'Left'}: {line}" for is_undone, line in journal.undo(self.home, id)]
        return self._change(id, remedy.job, notes)

    def _change(self, id: str, job: str | None, notes: Sequence[str]) -> Change:
        return Change(id, self.home / ("cron/jobs.json" if job else "config.yaml"), notes)
