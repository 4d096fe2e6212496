"""One kernel's evaluation: itself, then its single fixtures, then the combined ones."""

import math
from collections.abc import Sequence

from pipeline.engine.work import Baseline, Batch, Candidate, Judged, Task, Unjudged
from pipeline.records.changes import BugClass
from pipeline.records.kernel import Fixture, Kernel
from pipeline.records.sampling import sample_fixtures
from pipeline.records.verdict import Setting, Verdict
from pipeline.store.workspace import Workspace

NOT_JUDGED = "our machinery failed"


class Job:
    """It hands out batches, and stores each one's verdicts as they come back."""

    def __init__(
        self, workspace: Workspace, kernel: Kernel, task: Task, setting: Setting, sample: int | None
    ) -> None:
        self.kernel, self.task, self.setting = kernel, task, setting
        self.in_flight = 0
        self.judged = 0
        self.problems: list[str] = []
        self._workspace = workspace
        self._fixtures = workspace.fixtures(kernel)
        self.fixture_ids = tuple(each.id for each in self._fixtures)
        self._chosen = sample_fixtures(self._fixtures, sample)
        self._submissions = {each.id: each.submission for each in self._fixtures}
        current = (each for each in workspace.verdicts(kernel) if each.setting.id == setting.id)
        self._verdicts = {each.submission: each for each in current}
        self._unasked = {f.id: f for f in self._chosen if f.submission not in self._verdicts}
        self._baseline: Baseline | None = None
        self._ready: list[Fixture] = []
        own = self.own_verdict
        self._needs_baseline = own is None or (own.status == "pass" and bool(self._due()))

    @property
    def own_verdict(self) -> Verdict | None:
        return self._verdicts.get(self.kernel.submission.id)

    @property
    def waiting(self) -> int:
        """How many submissions could start now."""
        return len(self._ready) + self._needs_baseline

    @property
    def remaining(self) -> int:
        """At most how many fixtures it has yet to hand out."""
        return len(self._ready) + len(self._unasked)

    @property
    def is_done(self) -> bool:
        return not self.waiting and not self.in_flight

    def take(self, most: int) -> Batch:
        """What waits is cut into batches of equal size, and this is the first."""
        self.in_flight += 1
        if self._needs_baseline:
            self._needs_baseline = False
            return Batch(self.task, (Candidate(self.kernel.submission),), trusted=True)
        size = len(self._ready) // math.ceil(len(self._ready) / most)
        taken, self._ready = self._ready[:size], self._ready[size:]
        return Batch(self.task, tuple(map(self._candidate, taken)), self._baseline)

    def record(self, batch: Batch, answers: Sequence[Judged | Unjudged]) -> None:
        judged = [each for each in answers if isinstance(each, Judged)]
        self.problems += [each.reason for each in answers if isinstance(each, Unjudged)]
        new = [j.verdict for j in judged if self._verdicts.get(j.verdict.submission) != j.verdict]
        self._workspace.add_verdicts(self.kernel, new)
        self._verdicts |= {each.submission: each for each in new}
        self.in_flight -= 1
        if batch.baseline is None:
            self._baseline = judged[0].baseline if judged else None
        else:
            self.judged += len(judged)
        if self._baseline and not self._ready:
            self._queue(self._due())

    def reasons(self) -> list[str | None]:
        """For each fixture, why it showed no fault, or None if it showed one."""
        chosen = {each.id for each in self._chosen}
        return [self._reason(each, each.id in chosen) for each in self._fixtures]

    def _reason(self, fixture: Fixture, chosen: bool) -> str | None:
        own, verdict = self.own_verdict, self._verdicts.get(fixture.submission)
        if own is not None and own.status != "pass":
            return "its kernel did not pass"
        if own is None or verdict is None:
            if not chosen:
                return "outside the sample"
            return NOT_JUDGED if own is None or self._can_run(fixture) else "a part did not fail"
        if verdict.status == "pass":
            return "same PTX as its kernel" if verdict.ptx == own.ptx else "survived"
        return None if verdict.status == "fail" else verdict.status

    def _can_run(self, fixture: Fixture) -> bool:
        parts = (self._verdicts.get(self._submissions.get(each, "")) for each in fixture.parts)
        return all(each is not None and each.status == "fail" for each in parts)

    def _due(self) -> list[Fixture]:
        """Singles first. Combined ones wait for them all, so that batches stay full."""
        open_ = [each for each in self._unasked.values() if each.submission not in self._verdicts]
        singles = [each for each in open_ if not each.parts]
        return singles or ([] if self.in_flight else list(filter(self._can_run, open_)))

    def _queue(self, fixtures: list[Fixture]) -> None:
        """Edits of one place go together, since they most often compile to the same PTX."""
        self._ready = sorted(fixtures, key=lambda each: (each.change_map.edits[0].start, each.id))
        for each in fixtures:
            del self._unasked[each.id]

    def _candidate(self, fixture: Fixture) -> Candidate:
        classes = fixture.change_map.bug_classes
        return Candidate(
            fixture.change_map.apply(self.kernel.submission),
            huge=BugClass.INTEGER_WIDTH in classes,
            long=BugClass.INTEGER_WIDTH in classes or BugClass.CAPACITY_LIMIT in classes,
            alone=BugClass.COMPILE_ERROR in classes,
        )
