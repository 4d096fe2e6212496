"""Whether shared pieces give the same verdicts is tested in `tests/engine/test_faults.py`."""

from pipeline.backends.gpu import building, guarding, sharing, tables
from pipeline.compiler.batches import compile_together
from tests.rmsnorm import rmsnorm


def test_code_that_fixtures_share_is_assembled_once():
    fixtures = [rmsnorm(end=f"if (H == {n}) out[0] = 0;") for n in range(8)]
    programs = [each.program for each in compile_together(fixtures, {}, "sm_90").values()]
    kernels = [
        guarding.guarded_kernel(f"k{n}", each, tables.lay_out(each, 4, 4))
        for n, each in enumerate(programs)
    ]
    alone, together = (sharing.module_text(some, "sm_90") for some in (kernels[:1], kernels))
    assert together.count("curate_shuffle") == alone.count("curate_shuffle") > 5
    build, refusals = building.build(programs, "sm_90")
    assert refusals == [None] * 8
    assert len(build.cubins) == 1
